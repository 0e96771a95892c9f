"""Connects the default transports of httpx and httpx2 to the host. Their clients add redirects and decoding."""

import math
from collections.abc import AsyncIterator, Iterator
from typing import Any

from .. import _host, http
from .._host import HostError
from .http_wire import check_headers, get_reason_phrase
from .tls import reject_option


def _check_options(options: dict[str, Any], request: Any) -> None:
    for name in ("proxy", "uds", "local_address"):
        if options.get(name):
            reject_option(f"the httpx option `{name}`")
    if request.url.scheme != "https":
        return
    if options.get("cert"):
        reject_option("a client certificate")
    if request.extensions.get("sni_hostname", request.url.host) != request.url.host:
        reject_option("a TLS server name that differs from the URL")
    verify = options.get("verify", True)
    if isinstance(verify, str):
        import ssl

        verify = ssl.create_default_context(cafile=verify)
    if verify is False:
        reject_option("disabling certificate verification")
    if verify is not True and verify is not None:
        # truststore wraps a standard context.
        getattr(verify, "_ctx", verify).check_options()


def patch_transports(module: Any) -> None:
    """`module` is the library's `_transports.default`."""

    def lower_request(transport: Any, request: Any, body: bytes) -> http.Request:
        url = request.url
        if url.scheme not in ("http", "https"):
            raise module.UnsupportedProtocol(f"Request URL has an unsupported protocol '{url.scheme}://'.")
        _check_options(transport._options, request)
        headers = dict(request.headers.items())
        authority = url.netloc.decode()
        check_headers(headers, url.scheme, authority)
        timeout = request.extensions.get("timeout", {}).get("read")
        target = f"{url.scheme}://{authority}{url.raw_path.decode()}"
        return http.Request(request.method, target, headers, body, math.inf if timeout is None else timeout)

    def lift_error(error: HostError, other_class: type[Exception]) -> Exception:
        error_class: type[Exception] = module.ReadTimeout if error.code == "timeout" else other_class
        return error_class(error.message)

    class Body(module.SyncByteStream, module.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, response: http.Response) -> None:
            self._response = response

        def __iter__(self) -> Iterator[bytes]:
            try:
                while chunk := next(iter(self._response), None):
                    yield chunk
            except HostError as error:
                raise lift_error(error, module.ReadError) from None

        async def __aiter__(self) -> AsyncIterator[bytes]:
            try:
                async for chunk in self._response:
                    yield chunk
            except HostError as error:
                raise lift_error(error, module.ReadError) from None

        def close(self) -> None:
            self._response.close()

        async def aclose(self) -> None:
            self._response.close()

    def lift_response(response: http.Response) -> Any:
        headers = [(name.encode(), value.encode()) for name, value in response.header_list]
        extensions = {"http_version": b"HTTP/1.1", "reason_phrase": get_reason_phrase(response.status).encode()}
        return module.Response(response.status, headers=headers, stream=Body(response), extensions=extensions)

    def handle_request(transport: Any, request: Any) -> Any:
        try:
            return lift_response(_host.current.http_send(lower_request(transport, request, b"".join(request.stream))))
        except HostError as error:
            raise lift_error(error, module.ConnectError) from None

    async def handle_async_request(transport: Any, request: Any) -> Any:
        body = b"".join([chunk async for chunk in request.stream])
        try:
            return lift_response(await _host.current.http_send_async(lower_request(transport, request, body)))
        except HostError as error:
            raise lift_error(error, module.ConnectError) from None

    def store_options(transport: Any, verify: object = True, cert: object = None, *_: object, **options: Any) -> None:
        transport._options = {"verify": verify, "cert": cert, **options}

    # With no connection pool to manage, the base classes' methods do all that is needed.
    for name in ("__enter__", "__exit__", "close"):
        delattr(module.HTTPTransport, name)
    for name in ("__aenter__", "__aexit__", "aclose"):
        delattr(module.AsyncHTTPTransport, name)
    module.HTTPTransport.__init__ = module.AsyncHTTPTransport.__init__ = store_options
    module.HTTPTransport.handle_request = handle_request
    module.AsyncHTTPTransport.handle_async_request = handle_async_request
