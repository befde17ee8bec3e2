"""Who may ask: the token, the host's name, and the page's own origin."""

import contextlib
import ipaddress
import os
import secrets
import socket
import sys
from collections.abc import Iterable
from urllib.parse import quote, unquote

from aiohttp import web

from semsense.errors import SemsenseError
from semsense.site.link import is_loopback

_SHORTEST_TOKEN = 16


class Guard:
    """There is no cookie, since a browser would send one to every port of this host."""

    def __init__(self, bound: str, names: Iterable[str]) -> None:
        """`bound` is the address that is listened at, and `names` are others that it goes by."""
        self._given = os.environ.get("SEMSENSE_TOKEN", "").strip()
        self._token = self._given or ("" if is_loopback(bound) else secrets.token_urlsafe(24))
        if 0 < len(self._token) < _SHORTEST_TOKEN:
            raise SemsenseError(f"SEMSENSE_TOKEN must have {_SHORTEST_TOKEN} characters or more")
        own = socket.gethostname()
        more = (own, f"{own}.local", socket.getfqdn()) if not is_loopback(bound) else ()
        self._names = {name.lower() for name in (*names, *more)}

    @property
    def query(self) -> str:
        """For the printed address. The user's own token stays out of logs; the page asks for it."""
        shown = self._token and (not self._given or (sys.stdout.isatty() and sys.stderr.isatty()))
        return f"?token={quote(self._token, safe='')}" if shown else ""

    def check_origin(self, request: web.Request) -> None:
        if not self._is_own(request.host.rpartition(":")[0] or request.host):
            raise web.HTTPForbidden(text="This is not the dashboard's host name.")
        foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        origin = f"http://{request.host}"
        if (foreign and request.path != "/") or request.headers.get("Origin", origin) != origin:
            raise web.HTTPForbidden(text="Other origins are refused.")

    def admits(self, request: web.Request) -> bool:
        """A token may come as it was typed, or escaped. A + in it is never a space."""
        given = (
            request.headers.get("Authorization", "").removeprefix("Bearer "),
            request.rel_url.raw_query_string.partition("token=")[2],
        )
        return not self._token or any(
            secrets.compare_digest(form.encode(errors="replace"), self._token.encode())
            for text in given
            for form in (text, unquote(text), unquote(text.partition("&")[0]))
        )

    def _is_own(self, host: str) -> bool:
        """Another name may be an attacker's, pointed at this address."""
        with contextlib.suppress(ValueError):
            return bool(ipaddress.ip_address(host).is_loopback or self._token)
        return is_loopback(host.lower()) or host.lower() in self._names
