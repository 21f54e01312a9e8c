"""The first night in intensive care. It shares no equation with the estimate that it tests."""
