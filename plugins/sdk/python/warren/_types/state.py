"""The data types of `warren.state`."""

from typing import Literal, TypeAlias

Scope: TypeAlias = Literal["agent", "context"]
