"""Words errors for Python, where an option is a keyword."""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from oxywatch.errors import InputError, missing_extra

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")

_UNIT = re.compile(r'--unit "([^"]*)=([^"=]*)"')
_OPTION = re.compile(
    r"(?<![\w'\"-])--([a-z]+(?:-[a-z]+)*)"
    r"(?: (dmy|mdy|comma|point|UTC|arterial|cp1252|utf-16|[A-Z]\w+/\w+|[+-]\d\d:\d\d)\b)?"
)


def as_keywords(message: str) -> str:
    def keyword(option: re.Match[str]) -> str:
        name = option[1].replace("-", "_")
        return f'{name}="{option[2]}"' if option[2] else f"`{name}`"

    return _OPTION.sub(keyword, _UNIT.sub(r'unit={"\1": "\2"}', message))


def worded_for_python(function: Callable[_Arguments, _Answer]) -> Callable[_Arguments, _Answer]:
    """Raises what the command would print, with none of the frames that led to it."""

    @wraps(function)
    def worded(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Answer:
        try:
            return function(*arguments, **keywords)
        except InputError as error:
            message = as_keywords(str(error))
        except ModuleNotFoundError as error:
            message = missing_extra(error)
        except OSError as error:
            if error.filename is None:
                raise
            message = f"{error.filename}: {error.strerror}"
        raise InputError(message)

    return worded
