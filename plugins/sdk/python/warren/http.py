"""Outbound HTTP to the hosts that the operator granted. The host adds secrets, and does not follow redirects."""

from collections.abc import Mapping
from typing import TypedDict, Unpack
from urllib.parse import urlencode

from . import _host
from ._content import Json, to_json
from ._types.http import Request, Response

__all__ = ["Options", "Request", "Response", "get", "post", "request", "request_async"]


class Options(TypedDict, total=False):
    #: Added to the URL's query.
    params: Mapping[str, object]
    headers: Mapping[str, str]
    body: bytes | str
    #: Sent as the body, with its content type.
    json: Json
    #: Seconds for the response to begin, and for each later chunk. The default is 30.
    timeout: float


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Any status is a response; a `HostError` means that none was received."""
    return _host.current.http_send(_build_request(method, url, options))


async def request_async(method: str, url: str, **options: Unpack[Options]) -> Response:
    """As `request`, while other tasks run."""
    return await _host.current.http_send_async(_build_request(method, url, options))


def _build_request(method: str, url: str, options: Options) -> Request:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown options {sorted(unknown)}: there are {', '.join(Options.__annotations__)}")
    headers = {name.lower(): value for name, value in options.get("headers", {}).items()}
    body = options.get("body", b"")
    if "json" in options:
        body = to_json(options["json"])
        headers.setdefault("content-type", "application/json")
    if params := options.get("params"):
        url = url.partition("#")[0]
        url += ("&" if "?" in url else "?") + urlencode(params, doseq=True)
    content = body.encode() if isinstance(body, str) else body
    return Request(method.upper(), url, headers, content, options.get("timeout"))


def get(url: str, **options: Unpack[Options]) -> Response:
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    return request("POST", url, **options)
