"""Who may see the video and send commands."""

import hmac
import ipaddress
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass

from ragtrack_core.errors import InputError

HOST, PORT = "127.0.0.1", 8420
TOKEN_VARIABLE = "RAGTRACK_TOKEN"
_SHORTEST_TOKEN = 12


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    token: str
    """Empty only on loopback."""

    @classmethod
    def on(cls, host: str) -> "Access":
        if 0 < len(token := os.environ.get(TOKEN_VARIABLE, "").strip()) < _SHORTEST_TOKEN:
            raise InputError(f"{TOKEN_VARIABLE} is too easy to guess; give it {_SHORTEST_TOKEN} characters or more")
        return cls(token or ("" if is_loopback(host) else secrets.token_urlsafe(18)))

    def admits_site(self, headers: Mapping[str, str]) -> bool:
        """A browser names the page that asks in Origin. Another site can also point its own name at loopback, which
        only Host gives away."""
        host, origin = headers.get("Host", ""), headers.get("Origin")
        name = host if host.endswith("]") else host.rpartition(":")[0] or host
        is_own_page = origin is None or origin.partition("://")[2].lower() == host.lower()
        return is_own_page and (bool(self.token) or is_loopback(name))

    def admits_token(self, given: object) -> bool:
        return not self.token or hmac.compare_digest(ascii(given), ascii(self.token))
