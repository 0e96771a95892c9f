"""The agent's `settings` table from `warren.toml`."""

import json

from . import _host
from ._content import Json


def all() -> dict[str, Json]:
    table: dict[str, Json] = json.loads(_host.current.settings_json())
    return table


def get(key: str, default: Json = None) -> Json:
    return all().get(key, default)
