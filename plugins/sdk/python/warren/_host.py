"""The host that answers the SDK's calls: Warren in a sandbox, or a `TestHost` in a test."""

from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from ._wasm import WasmHost


class HostError(Exception):
    """A call to the host failed.

    `code` is `denied`, `invalid`, `not-found`, `limit`, `timeout` or `unavailable`; later releases may add others.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class _NoHost:
    def __getattr__(self, name: str) -> Any:
        raise RuntimeError(
            "the host can be called only from a handler: code at the top of a module runs once, at build time, "
            "and a test runs handlers through warren.testing.TestHost"
        )


NO_HOST = cast("WasmHost", _NoHost())
current = NO_HOST
