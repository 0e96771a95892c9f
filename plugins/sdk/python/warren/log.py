"""The operator's log. `print` and the `logging` module write to it too."""

from . import _host
from ._types.log import Level

__all__ = ["Level", "debug", "error", "info", "warn", "write"]


def write(level: Level, message: object) -> None:
    _host.current.log(level, str(message))


def debug(message: object) -> None:
    write("debug", message)


def info(message: object) -> None:
    write("info", message)


def warn(message: object) -> None:
    write("warn", message)


def error(message: object) -> None:
    write("error", message)
