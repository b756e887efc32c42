from contextlib import closing
from urllib.parse import urlsplit

import pytest
import requests

from ragtrack_core import InputError
from ragtrack_core.console.access import Access
from ragtrack_core.console.server import Console


@pytest.mark.parametrize(
    ("host", "origin", "admitted"),
    [
        ("127.0.0.1:8420", None, True),
        ("localhost:8420", "http://localhost:8420", True),
        ("[::1]:8420", "http://[::1]:8420", True),
        ("127.0.0.1:8420", "http://127.0.0.1:9000", False),
        ("127.0.0.1:8420", "null", False),
        ("rebound.example:8420", "http://rebound.example:8420", False),
        ("127.0.0.1.example", None, False),
    ],
)
def test_only_the_consoles_own_page_is_admitted(host, origin, admitted):
    assert Access("").admits_site({"Host": host} | ({"Origin": origin} if origin else {})) == admitted


def test_any_address_but_loopback_needs_a_token(monkeypatch):
    monkeypatch.delenv("RAGTRACK_TOKEN", raising=False)
    assert not Access.on("127.0.0.1").token and not Access.on("::1").token
    for access in map(Access.on, ("0.0.0.0", "", "::", "192.0.2.7", "robot")):
        assert access.admits_token(access.token) and not any(map(access.admits_token, ("", None, True, "\udc80")))
    monkeypatch.setenv("RAGTRACK_TOKEN", "1234")
    with pytest.raises(InputError, match="easy to guess"):
        Access.on("0.0.0.0")


def test_bad_requests_are_refused_and_a_taken_port_is_named(playback, monkeypatch):
    monkeypatch.setenv("RAGTRACK_TOKEN", token := "long enough to pass")
    with closing(Console(playback, port=0)) as console, requests.Session() as client:
        url, client.trust_env = console.url.partition("#")[0], False
        for body, status in (("{}", 403), ("[" * 5000, 400), (" " * 9000, 413), (f'{{"token": "{token}"}}', 200)):
            assert client.post(f"{url}stop", body).status_code == status
        assert client.get(f"{url}%2e%2e/server.py").status_code == 404
        assert "frame-ancestors 'none'" in client.get(url).headers["Content-Security-Policy"]
        with pytest.raises(InputError, match="cannot listen"):
            Console(playback, port=urlsplit(url).port)
