"""The addresses that our servers listen on."""

import ipaddress
import os
import socket
import sys
from collections.abc import Sequence

from secondguess.errors import OptionError, UserError

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def reachable(host: str) -> str:
    """Where this machine reaches a server that listens on `host`."""
    return {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)


def url_of(host: str, port: int) -> str:
    host = reachable(host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def listen(host: str, ports: Sequence[int]) -> socket.socket:
    """On the first of the ports that is free."""
    if not 1 <= ports[0] <= 65535:
        raise OptionError("port", f"must be from 1 to 65535, not {ports[0]}.")
    for port in ports:
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            # os.strerror does not know Windows' socket errors, where an unknown host has a positive number too.
            is_unknown = not error.errno or error.errno < 0 or error.errno == socket.EAI_NONAME
            reason = "no such host" if is_unknown else str(error.strerror).partition(" (while")[0].rstrip(".")
    raise UserError(f"Cannot listen on {host}, port {ports[0]}: {reason}.", "Pass another {port} or {host}.")


def has_display() -> bool:
    """Whether a browser opened here would appear in front of the user."""
    if any(os.environ.get(name) for name in ("SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY")):
        return False
    return sys.platform in ("darwin", "win32") or any(os.environ.get(n) for n in ("DISPLAY", "WAYLAND_DISPLAY"))
