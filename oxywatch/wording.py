"""Small turns of phrase that messages share."""


def counted(count: int, noun: str) -> str:
    """As in "1 patient" and "2 patients"."""
    return f"{count} {noun}{'s' * (count != 1)}"
