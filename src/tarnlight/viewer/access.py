"""Who may use the viewer: whoever has its token, and asks for it under its own name from its own page."""

import errno
import ipaddress
import secrets
import socket
from collections.abc import Mapping

from yarl import URL

from tarnlight.scene.errors import InputError


class Door:
    def __init__(self, host: str, port: int) -> None:
        if not isinstance(port, int) or not 0 <= port < 1 << 16:
            raise InputError(f"port: {port!r} is not a port; give a number up to 65535, or 0 for any that is free")
        try:
            self.socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise InputError(f"port: {port} is in use; choose another, or 0 for any that is free") from None
            raise InputError(f"host: cannot listen on {host!r}, port {port} ({error}); choose another") from None
        address, port = self.socket.getsockname()[:2]
        self._token, self._is_loopback = secrets.token_urlsafe(24), ipaddress.ip_address(address).is_loopback
        self._names = {"localhost", host.lower()} | (set() if self._is_loopback else {socket.gethostname().lower()})
        shown = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
        self.url = str(URL.build(scheme="http", host=shown, port=port, path="/", query={"token": self._token}))

    def admits(self, token: str, headers: Mapping[str, str]) -> bool:
        """The port may be any, since a tunnel has its own. A name that is not ours is how DNS rebinding shows."""
        host = headers.get("Host", "")
        is_from_page = headers.get("Origin", f"http://{host}") == f"http://{host}"
        return secrets.compare_digest(ascii(token), ascii(self._token)) and is_from_page and self._is_ours(host)

    def _is_ours(self, host: str) -> bool:
        try:
            name = URL(f"http://{host}").host or ""
            return name in self._names or ipaddress.ip_address(name).is_loopback or not self._is_loopback
        except ValueError:
            return False
