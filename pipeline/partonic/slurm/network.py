"""How the processes of a cluster find and trust each other."""

import os
import socket
import ssl
import tempfile
from pathlib import Path
from typing import Any

from distributed import Security
from distributed.utils import get_ip_interface

from partonic_kernels.errors import InputError


class _Security(Security):
    """Takes a connection that ends with no TLS farewell, as all of Dask's do, for simply closed.

    Otherwise OpenSSL sends the peer an alert. If that fails, Python 3.13 leaves the error in OpenSSL's queue,
    and reports it on every other socket of the process. Dask's messages carry their length, so none is cut
    unnoticed.
    """

    def _get_tls_context(self, tls: Any, purpose: ssl.Purpose) -> Any:
        context = super()._get_tls_context(tls, purpose)  # type: ignore[no-untyped-call]
        context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # From OpenSSL 3, which has the alert.
        return context


def new_key(folder: Path) -> Path:
    """A new file, which only this user can read, with a key and its certificate."""
    fresh = Security.temporary()
    descriptor, name = tempfile.mkstemp(prefix="tls-", suffix=".pem", dir=folder)
    with os.fdopen(descriptor, "w") as file:
        file.write(fresh.tls_scheduler_key + fresh.tls_scheduler_cert)
    return Path(name)


def security(key: Path) -> Security:
    """TLS under which both ends must hold `key`."""
    roles = {
        f"tls_{role}_{part}": str(key)
        for role in ("client", "scheduler", "worker")
        for part in ("cert", "key")
    }
    return _Security(require_encryption=True, tls_ca_file=str(key), **roles)  # type: ignore[no-untyped-call]


def own_address(interface: str | None) -> str:
    """The one address of this host on which to listen."""
    try:
        return str(get_ip_interface(interface)) if interface else socket.gethostbyname(socket.gethostname())
    except (ValueError, OSError) as error:
        raise InputError(f"cannot find this host's address; name its network interface ({error})") from None
