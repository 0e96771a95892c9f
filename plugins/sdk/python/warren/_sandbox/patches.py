"""Which adaptation each module gets when it is first imported."""

import os
import sys
from typing import Any

from . import DATA_DIRECTORY, PACKAGES_DIRECTORY, threads, tls, unavailable
from .import_hooks import patch_on_import

__all__ = ["threads", "unavailable"]

sys.modules["_ssl"] = tls
patch_on_import("ssl")(tls.patch_ssl)

# Libraries call these while they are imported. A sandbox has one unprivileged user.
_USER_ID = 65534
for _name in ("getuid", "geteuid", "getgid", "getegid"):
    setattr(os, _name, lambda: _USER_ID)


@patch_on_import("socket")
def _patch_socket(module: Any) -> None:
    from .sockets import install_sockets

    install_sockets(module)


@patch_on_import("asyncio")
def _patch_asyncio(module: Any) -> None:
    from .loop import install_event_loop

    install_event_loop(module)


@patch_on_import("httpx._transports.default")
@patch_on_import("httpx2._transports.default")
def _patch_httpx(module: Any) -> None:
    from .httpx_transport import patch_transports

    patch_transports(module)


@patch_on_import("urllib.request")
def _patch_urllib(module: Any) -> None:
    open_connection = module.AbstractHTTPHandler.do_open

    def open_with_url_error(*arguments: Any, **keywords: Any) -> Any:
        # The host connects when the response is read, and urllib wraps only the errors of writing the request.
        try:
            return open_connection(*arguments, **keywords)
        except ConnectionError as error:
            raise module.URLError(error) from None

    module.AbstractHTTPHandler.do_open = open_with_url_error


@patch_on_import("zoneinfo")
def _patch_zoneinfo(module: Any) -> None:
    module.reset_tzpath([f"{PACKAGES_DIRECTORY}/tzdata/zoneinfo", f"{DATA_DIRECTORY}/zoneinfo"])


@patch_on_import("hashlib")
def _patch_hashlib(module: Any) -> None:
    def pbkdf2_hmac(hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None) -> bytes:
        """RFC 8018, section 5.2. The standard library has it only through OpenSSL."""
        import hmac

        digest_size = module.new(hash_name).digest_size
        dklen = digest_size if dklen is None else dklen
        if iterations < 1 or dklen < 1:
            raise ValueError(f"iterations and dklen must be greater than 0, not {iterations} and {dklen}")
        keyed = hmac.new(bytes(memoryview(password)), digestmod=hash_name)
        key = b""
        while len(key) < dklen:
            digest = bytes(memoryview(salt)) + (len(key) // digest_size + 1).to_bytes(4)
            block = 0
            for _ in range(iterations):
                mac = keyed.copy()
                mac.update(digest)
                digest = mac.digest()
                block ^= int.from_bytes(digest)
            key += block.to_bytes(digest_size)
        return key[:dklen]

    module.pbkdf2_hmac = pbkdf2_hmac
