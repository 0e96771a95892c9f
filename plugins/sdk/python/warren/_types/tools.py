"""The data types of `warren.tools`."""

from dataclasses import dataclass

from .._content import Json, Parts


@dataclass
class Tool:
    server: str
    name: str
    description: str
    input_schema: Json


@dataclass
class Output(Parts):
    #: The tool ran and reported a failure, which the parts describe.
    is_error: bool = False
