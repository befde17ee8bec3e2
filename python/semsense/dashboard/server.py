"""The dashboard's web server, on a thread of its own."""

import asyncio
import contextlib
import socket
import threading
from functools import partial
from pathlib import Path

import js_lib_leaflet
import prometheus_client
from aiohttp import web

from semsense.dashboard.api import Api, Handler
from semsense.dashboard.board import Board, LiveBoard
from semsense.dashboard.guard import Guard
from semsense.dashboard.metrics import BoardMetrics
from semsense.dashboard.tiles import Tiles
from semsense.errors import SemsenseError
from semsense.inputs import lay_out
from semsense.site.link import is_loopback, split_address

_PAGE = Path(__file__).with_name("page")
_LEAFLET = Path(js_lib_leaflet.__file__).with_name("static") / "js_lib_leaflet"
_USUAL_PORT = 8599
_LONGEST_REQUEST = 1 << 16


class Dashboard:
    """`address` is a port, a host, or HOST:PORT. Beyond loopback, all data need the token."""

    def __init__(self, board: Board, address: str = "127.0.0.1", tiles: str = "") -> None:
        self.board, source = board, Tiles.parse(tiles) if tiles else None
        if source and not _has_degrees(board):
            raise SemsenseError(
                "map tiles need a site in latitude and longitude, or with an origin"
            )
        self._headers = {
            "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; "
            f"form-action 'none'; media-src blob:; img-src 'self' data: {source.schemes if source else ''}",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "origin",
            "Cache-Control": "no-cache",
        }
        self._files = {
            f"/{path.name}": path
            for path in (*_PAGE.iterdir(), _LEAFLET / "leaflet.js", _LEAFLET / "leaflet.css")
        }
        host, listener = _listen(address)
        bound, port = listener.getsockname()
        names = [host]
        if board.site and not is_loopback(bound):
            names.append(split_address(board.site.link.address)[0])
        try:
            self._guard = Guard(bound, names)
        except SemsenseError:
            listener.close()
            raise
        shown = socket.gethostname() if bound == "0.0.0.0" else host
        self.url = f"http://{shown}:{port}/{self._guard.query}"
        self._api, self._closed = Api(lambda: self.board, source), threading.Event()
        self._thread = threading.Thread(
            target=asyncio.run, args=(self._serve(listener),), daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(3)

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(middlewares=[self._admit], client_max_size=_LONGEST_REQUEST)
        app.add_routes([web.get(path, self._file) for path in self._files])
        app.add_routes([web.get("/", self._index), web.get("/metrics", self._metrics)])
        app.add_routes(self._api.routes())
        runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.2, handler_cancellation=True
        )
        await runner.setup()
        await web.SockSite(runner, listener).start()
        while not self._closed.is_set():
            self.board.refresh()
            await asyncio.sleep(0.1)
        await runner.cleanup()
        self._api.close()

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """The page's own files hold no data, and are what asks for a missing token."""
        self._guard.check_origin(request)
        if not (request.path in ("/", *self._files) or self._guard.admits(request)):
            raise web.HTTPUnauthorized(text="This needs the dashboard's token.")
        response = await handler(request)
        response.headers.update(self._headers)
        return response

    async def _index(self, request: web.Request) -> web.StreamResponse:
        return web.Response(
            body=self._files["/index.html"].read_bytes(),
            status=200 if self._guard.admits(request) else 401,
            content_type="text/html",
            # All at once, rather than each module after the one that imports it.
            headers={
                "Link": ", ".join(f"<{own.name}>; rel=modulepreload" for own in _PAGE.glob("*.js"))
            },
        )

    async def _file(self, request: web.Request) -> web.StreamResponse:
        return web.FileResponse(self._files[request.path])

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        self.board.refresh()
        registry = prometheus_client.CollectorRegistry()
        registry.register(BoardMetrics(self.board))
        collect = partial(prometheus_client.generate_latest, registry)
        # A live node's must not depend on its history.
        body = collect() if isinstance(self.board, LiveBoard) else await self._api.work(collect)
        return web.Response(
            body=body, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        )


def _has_degrees(board: Board) -> bool:
    if not board.site:
        setup = board.history.setup()
        return not setup or bool(setup.origin)
    layout = lay_out(board.site)
    return bool(layout.origin) or not layout.placed.any()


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
