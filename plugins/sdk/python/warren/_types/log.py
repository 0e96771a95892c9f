"""The data types of `warren.log`."""

from typing import Literal, TypeAlias

Level: TypeAlias = Literal["debug", "info", "warn", "error"]
