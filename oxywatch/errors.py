"""Errors that users are meant to read."""

_EXTRAS = {
    "readers": {"openpyxl", "vitaldb", "wfdb"},
    "train": {
        "matplotlib", "onnx", "pygam", "scipy", "shap", "skl2onnx", "sklearn", "statsmodels",
        "threadpoolctl",
    },
}  # fmt: skip


class InputError(ValueError):
    """Input, a setting or a stored file that cannot be used. The message names the cause."""


class NewerFormatError(InputError):
    """Good data that this release cannot read: a host must stop, not skip it."""


class NoRoomError(RuntimeError):
    """The disk is full. No input is at fault, so none is skipped and the work stops."""


def missing_extra(error: ModuleNotFoundError) -> str:
    """Says how to install the module. Raises the error again where no extra would bring it."""
    package = str(error.name).partition(".")[0]
    for extra, packages in _EXTRAS.items():
        if package in packages:
            return f'this needs {package}. In the oxywatch folder: pip install ".[{extra}]"'
    raise error
