"""The real host's validation and normalization of a guest's calls, for `TestHost`."""

import json
import re
from dataclasses import replace
from typing import TypeVar
from urllib.parse import urlsplit

from . import http, models
from ._content import Artifact, Json, Message, Part, to_json, to_parts
from ._host import HostError

_Container = TypeVar("_Container", Message, Artifact)

_MAX_KEY_BYTES = 512
_MAX_VALUE_BYTES = 4 << 20
_MAX_METHOD_BYTES = 32
_MAX_URL_BYTES = 16 << 10
_MAX_HEADER_BYTES = 32 << 10
#: What HTTP/2 adds to the size of each header.
_HEADER_OVERHEAD_BYTES = 32
_HTTP_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
#: The host sets these itself.
_REMOVED_HEADERS = {
    "connection",
    "content-length",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
}
_ALLOWED_CHAT_OPTIONS = {
    "frequency_penalty",
    "logit_bias",
    "max_completion_tokens",
    "max_tokens",
    "min_p",
    "parallel_tool_calls",
    "presence_penalty",
    "reasoning_effort",
    "response_format",
    "seed",
    "stop",
    "temperature",
    "tool_choice",
    "top_k",
    "top_p",
}


def normalize_container(container: _Container) -> _Container:
    """Returns a deep copy, so that the handler's later mutations do not change its recorded output."""
    if not container.parts:
        raise HostError("invalid", "a message or artifact needs at least one part")
    parts = [_normalize_part(part) for part in to_parts(container.parts)]
    metadata = _normalize_metadata(container.metadata)
    return replace(container, parts=parts, metadata=metadata, extensions=list(container.extensions))


def _normalize_part(part: Part) -> Part:
    return replace(
        part,
        data=json.loads(to_json(part.data)),
        media_type=part.media_type or None,
        filename=part.filename or None,
        metadata=_normalize_metadata(part.metadata),
    )


def _normalize_metadata(metadata: object) -> Json:
    copy = json.loads(to_json(metadata))
    if copy is not None and not isinstance(copy, dict):
        raise HostError("invalid", f"metadata must be a JSON object, not {type(metadata).__name__}")
    return copy


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise HostError("limit", f"the size of the {name} is {size} bytes; the limit is {limit}")


def check_state_entry(key: str, value: bytes | None = None) -> None:
    _check_size("state key", len(key.encode()), _MAX_KEY_BYTES)
    _check_size("state value", len(value or b""), _MAX_VALUE_BYTES)


def normalize_http_request(request: http.Request) -> http.Request:
    header_sizes = (len(f"{name}{value}".encode()) + _HEADER_OVERHEAD_BYTES for name, value in request.headers.items())
    _check_size("method", len(request.method.encode()), _MAX_METHOD_BYTES)
    _check_size("URL", len(request.url.encode()), _MAX_URL_BYTES)
    _check_size("headers", sum(header_sizes), _MAX_HEADER_BYTES)
    if not _is_http_url(request.url):
        raise HostError("invalid", f"the URL {request.url!r} must be http or https, with a host and no credentials")
    method = request.method.strip()
    if not _HTTP_TOKEN.fullmatch(method):
        raise HostError("invalid", f"{method!r} is not an HTTP method")
    headers = {name: value for name, value in request.headers.items() if name not in _REMOVED_HEADERS}
    for name, value in headers.items():
        if not _HTTP_TOKEN.fullmatch(name) or _CONTROL_CHARACTER.search(value):
            raise HostError("invalid", f"the header {name!r} has characters that HTTP does not allow")
    return replace(request, method=method, url=request.url.partition("#")[0], headers=headers)


def _is_http_url(url: str) -> bool:
    try:
        components = urlsplit(url)
    except ValueError:
        return False
    return components.scheme in ("http", "https") and bool(components.hostname) and "@" not in components.netloc


def check_chat_request(request: models.Request) -> None:
    if not request.messages and request.system is None:
        raise HostError("invalid", "a chat needs at least one message")
    if unknown := sorted(request.options.keys() - _ALLOWED_CHAT_OPTIONS):
        allowed = ", ".join(sorted(_ALLOWED_CHAT_OPTIONS))
        raise HostError("invalid", f"a plugin cannot set the option {unknown[0]}; the allowed options are {allowed}")
