"""The dashboard's web server, on a thread of its own."""

import asyncio
import contextlib
import importlib.util
import ipaddress
import logging
import os
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from urllib.parse import quote

import prometheus_client
from aiohttp import web
from pydantic import Field, ValidationError

from semsense.dashboard.board import Board
from semsense.dashboard.metrics import BoardMetrics
from semsense.dashboard.tiles import tile_origin, tiles_for
from semsense.errors import SemsenseError, explain
from semsense.files import Table
from semsense.site.link import is_loopback, split_address

log = logging.getLogger(__name__)
_PAGE = Path(__file__).with_name("page")
_USUAL_PORT, _SHORTEST_TOKEN = 8599, 16
_COOKIE = "semsense"


class _Change(Table):
    erasure: float | None = Field(default=None, ge=0, le=1)
    toggle: int | None = Field(default=None, ge=0)  # a receiver's place in the site file


class Dashboard:
    """`address` is a port, a host, or HOST:PORT. Beyond loopback, every request needs the token."""

    def __init__(self, board: Board, address: str = "127.0.0.1", tiles: str = "") -> None:
        self.board, self._tiles = board, tiles
        images = tile_origin(tiles) if tiles else ""
        if tiles and board.known.layout.placed.any() and not board.known.layout.origin:
            raise SemsenseError(
                "map tiles need a site in latitude and longitude, or with an origin"
            )
        self._policy = (
            "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; "
            f"img-src 'self' data: {images}"
        )
        self._host, listener = _listen(address)
        bound, port = listener.getsockname()
        self._token = (
            ""
            if is_loopback(bound)
            else os.environ.get("SEMSENSE_TOKEN") or secrets.token_urlsafe(24)
        )
        if 0 < len(self._token) < _SHORTEST_TOKEN:
            listener.close()
            raise SemsenseError(f"SEMSENSE_TOKEN must have {_SHORTEST_TOKEN} characters or more")
        self._full_name = socket.getfqdn().lower() if self._token else ""
        shown = socket.gethostname() if bound == "0.0.0.0" else self._host
        # A token that the user chose stays out of logs.
        secret = (
            f"?token={quote(self._token)}"
            if self._token and not os.environ.get("SEMSENSE_TOKEN")
            else ""
        )
        self.url = f"http://{shown}:{port}/{secret}"
        self._closed = threading.Event()
        self._thread = threading.Thread(
            target=asyncio.run, args=(self._serve(listener),), daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(3)

    async def _serve(self, listener: socket.socket) -> None:
        plotly = importlib.util.find_spec("plotly")
        assert plotly and plotly.origin
        files = {f"/{path.name}": path for path in _PAGE.iterdir()}
        files |= {
            "/": _PAGE / "index.html",
            "/plotly.js": Path(plotly.origin).parent / "package_data/plotly.min.js",
        }

        async def file(request: web.Request) -> web.StreamResponse:
            return web.FileResponse(files[request.path])

        app = web.Application(middlewares=[self._guard], client_max_size=1024)
        app.add_routes([web.get(path, file) for path in files])
        app.add_routes(
            [
                web.get("/state", self._state),
                web.post("/controls", self._control),
                web.get("/metrics", self._metrics),
            ]
        )
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        while not self._closed.is_set():
            self.board.refresh()
            await asyncio.sleep(0.2)
        await runner.cleanup()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if not self._is_own(request.host.rpartition(":")[0] or request.host):
            raise web.HTTPForbidden(text="This is not the dashboard's host name.")
        foreign = (
            request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
            and request.path != "/"
        )
        if (
            foreign
            or request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}"
        ):
            raise web.HTTPForbidden(text="Other origins are refused.")
        if self._token:
            bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
            given = request.query.get("token") or bearer or request.cookies.get(_COOKIE, "")
            if not secrets.compare_digest(given.encode(errors="replace"), self._token.encode()):
                raise web.HTTPUnauthorized(text="Add ?token=TOKEN to the address.")
        response = await handler(request)
        if self._token and "token" in request.query:
            response.set_cookie(_COOKIE, self._token, httponly=True, samesite="Strict")
        response.headers.update(
            {
                "Content-Security-Policy": self._policy,
                "X-Content-Type-Options": "nosniff",
                "Referrer-Policy": "origin",
                "Cache-Control": "no-cache",
            }
        )
        return response

    def _is_own(self, host: str) -> bool:
        """Another name may be an attacker's, pointed at this address."""
        host = host.lower()
        if is_loopback(host) or host == self._host.lower():
            return True
        with contextlib.suppress(ValueError):
            return bool(self._token and ipaddress.ip_address(host))
        name = socket.gethostname().lower()
        fusion, _ = split_address(self.board.site.link.address)
        return bool(self._token) and host in (
            name,
            f"{name}.local",
            self._full_name,
            fusion.lower(),
        )

    async def _state(self, request: web.Request) -> web.Response:
        at = request.query.get("at", "")
        state, origin = (
            self.board.state(int(at) if at.isdecimal() and len(at) < 16 else None),
            self.board.known.layout.origin,
        )
        if self._tiles and origin:
            state["tiles"] = tiles_for(self._tiles, origin, state["area"])
        return web.json_response(state)

    async def _control(self, request: web.Request) -> web.Response:
        if not (controls := self.board.controls):
            raise web.HTTPNotFound(text="Only the demo has controls.")
        try:
            change = _Change.model_validate_json(await request.read())
        except ValidationError as error:
            raise web.HTTPBadRequest(text=explain(error)) from None
        controls.erasure = controls.erasure if change.erasure is None else change.erasure
        controls.off ^= {r for r in range(len(self.board.site.names)) if r == change.toggle}
        controls.apply()
        return web.json_response({})

    async def _metrics(self, request: web.Request) -> web.Response:
        self.board.refresh()
        registry = prometheus_client.CollectorRegistry()
        registry.register(BoardMetrics(self.board))
        return web.Response(
            body=prometheus_client.generate_latest(registry),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
        )


def _listen(address: str) -> tuple[str, socket.socket]:
    host, _, port = (
        address.rpartition(":") if ":" in address or address.isdecimal() else (address, "", "")
    )
    host = host or "127.0.0.1"
    try:
        if not port:
            with contextlib.suppress(OSError):
                return host, socket.create_server((host, _USUAL_PORT))
        return host, socket.create_server((host, int(port or 0)))
    except (OSError, ValueError, OverflowError) as error:
        why = getattr(error, "strerror", None) or "give [HOST:]PORT"
        raise SemsenseError(f"cannot serve the dashboard at {address}: {why}") from None
