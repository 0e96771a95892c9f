"""`_ssl`, on which the standard `ssl` module runs. The host does all TLS, so a context only records its options."""

import os
from typing import Any, NoReturn

from . import PACKAGES_DIRECTORY

# urllib3 reads these to decide which checks it leaves to the TLS library.
OPENSSL_VERSION = "OpenSSL 3.0.0 (TLS is provided by the Warren host)"
OPENSSL_VERSION_NUMBER = 0x3000_0000
OPENSSL_VERSION_INFO = _OPENSSL_API_VERSION = (3, 0, 0, 0, 0)
_DEFAULT_CIPHERS = "DEFAULT"
HOSTFLAG_NEVER_CHECK_SUBJECT = 32

HAS_SNI = HAS_ECDH = HAS_ALPN = HAS_TLSv1_2 = HAS_TLSv1_3 = True
HAS_NPN = HAS_SSLv2 = HAS_SSLv3 = HAS_TLSv1 = HAS_TLSv1_1 = HAS_PSK = HAS_PSK_TLS13 = HAS_PHA = False
PROTOCOL_TLS, PROTOCOL_TLSv1_2, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 2, 5, 16, 17
PROTO_MINIMUM_SUPPORTED, PROTO_MAXIMUM_SUPPORTED = -2, -1
PROTO_SSLv3, PROTO_TLSv1, PROTO_TLSv1_1, PROTO_TLSv1_2, PROTO_TLSv1_3 = range(0x300, 0x305)
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
VERIFY_DEFAULT, VERIFY_CRL_CHECK_LEAF, VERIFY_X509_STRICT, VERIFY_X509_PARTIAL_CHAIN = 0, 4, 32, 1 << 19
OP_ALL, OP_NO_SSLv2, OP_NO_TICKET, OP_NO_COMPRESSION, OP_IGNORE_UNEXPECTED_EOF = 0x50, 0, 1 << 14, 1 << 17, 1 << 7
OP_NO_SSLv3, OP_NO_TLSv1, OP_NO_TLSv1_2, OP_NO_TLSv1_1, OP_NO_TLSv1_3 = (1 << bit for bit in range(25, 30))
OP_NO_RENEGOTIATION = 1 << 30
SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_ZERO_RETURN, SSL_ERROR_EOF = 1, 2, 3, 6, 8
ALERT_DESCRIPTION_HANDSHAKE_FAILURE = 40

RAND_bytes = os.urandom


class SSLError(OSError): ...


class SSLZeroReturnError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLEOFError(SSLError): ...


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLSession: ...


def reject_option(option: str) -> NoReturn:
    raise NotImplementedError(
        f"{option} cannot be used in a sandbox: the host makes each connection itself, and verifies it against its "
        "own certificate authorities"
    )


def _reject_raw_tls(*arguments: object, **keywords: object) -> NoReturn:
    reject_option("TLS for a protocol other than HTTP")


def _ignore_call(*arguments: object, **keywords: object) -> None:
    pass


RAND_status = RAND_add = get_sigalgs = nid2obj = _reject_raw_tls


class MemoryBIO:
    __init__ = _reject_raw_tls


def txt2obj(oid: str, name: bool = False) -> tuple[int, str, str, str]:
    """`ssl` looks up only the two values of `ssl.Purpose`."""
    return {
        "1.3.6.1.5.5.7.3.1": (129, "serverAuth", "TLS Web Server Authentication", oid),
        "1.3.6.1.5.5.7.3.2": (130, "clientAuth", "TLS Web Client Authentication", oid),
    }[oid]


def get_default_verify_paths() -> tuple[str, str, str, str]:
    return "SSL_CERT_FILE", "", "SSL_CERT_DIR", ""


def _create_option(name: str, default: object) -> Any:
    """`ssl.SSLContext` reaches these through `super()`, so each must be a descriptor."""
    key = f"_option_{name}"
    return property(lambda self: vars(self).get(key, default), lambda self, value: vars(self).update({key: value}))


class _SSLContext:
    protocol = _create_option("protocol", PROTOCOL_TLS)
    options = _create_option("options", OP_ALL)
    verify_mode = _create_option("verify_mode", CERT_REQUIRED)
    verify_flags = _create_option("verify_flags", VERIFY_DEFAULT)
    check_hostname = _create_option("check_hostname", True)
    minimum_version = _create_option("minimum_version", PROTO_TLSv1_2)
    maximum_version = _create_option("maximum_version", PROTO_MAXIMUM_SUPPORTED)
    post_handshake_auth = _create_option("post_handshake_auth", None)
    keylog_filename = None
    _host_flags = 0
    #: Raised when the context is used, since libraries prepare contexts that they never need.
    _unsupported_option: str | None = None

    def __new__(cls, protocol: int) -> "_SSLContext":
        context = super().__new__(cls)
        vars(context)["_option_protocol"] = protocol
        return context

    set_default_verify_paths = _set_alpn_protocols = set_ciphers = _ignore_call

    def load_cert_chain(self, *arguments: object, **keywords: object) -> None:
        self._unsupported_option = "a client certificate"

    def load_verify_locations(self, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        # The copies of the public roots that certifi and botocore carry stand for the default.
        path = os.fsdecode(cafile or "")
        if capath or cadata or not (path.startswith(f"{PACKAGES_DIRECTORY}/") and path.endswith("/cacert.pem")):
            self._unsupported_option = "a custom certificate authority"

    def check_options(self) -> None:
        """Raises if the host's connection would differ from the one that this context asks for."""
        if self._unsupported_option:
            reject_option(self._unsupported_option)
        if self.verify_mode == CERT_NONE or not self.check_hostname:
            reject_option("disabling certificate verification")
        if self.minimum_version > PROTO_TLSv1_2 or self.verify_flags & VERIFY_CRL_CHECK_LEAF:
            reject_option("a stricter TLS policy")


def patch_ssl(ssl: Any) -> None:
    def wrap_socket(sock: Any, context: _SSLContext, server_hostname: str | None, **options: object) -> Any:
        context.check_options()
        sock.start_tls(server_hostname)
        return sock

    ssl.SSLSocket._create = staticmethod(wrap_socket)
