"""The page's questions and changes, over HTTP. The work is done off the server's thread."""

import asyncio
import json
import logging
import math
import tempfile
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import IO, Any, Literal, TypeVar

from aiohttp import web
from pydantic import Field, FiniteFloat, ValidationError

from semsense import history
from semsense.dashboard import answers
from semsense.dashboard.board import Board, LiveBoard
from semsense.dashboard.tiles import Tiles
from semsense.errors import SemsenseError, explain
from semsense.files import Table
from semsense.history import Query, evidence, export
from semsense.history.labels import LONGEST_NOTE
from semsense.values import Line, Span

log = logging.getLogger(__name__)
T = TypeVar("T", bound=Table)
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class _Question(Table):
    """Times are in seconds since 1970, and frequencies in Hz."""

    model_config = Table.model_config | {"extra": "ignore"}
    at: FiniteFloat | None = Field(default=None, ge=0, le=1e11)
    since: FiniteFloat | None = Field(default=None, ge=-1e11, le=1e11)
    until: FiniteFloat | None = Field(default=None, ge=-1e11, le=1e11)
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None
    track: int | None = None
    search: str = ""
    receiver: str = ""
    format: Literal["csv", "jsonl", "geojson", "kml", "html"] = "csv"

    @property
    def span(self) -> Span | None:
        return None if self.low is None or self.high is None else Span(self.low, self.high)


class _Label(Table):
    track: int
    name: str | None  # none leaves it as it is
    note: str = Field(max_length=LONGEST_NOTE)


class _Timed(Table):
    track: int


class _Retune(Table):
    """As typed, in MHz unless they say. What is left out stays, but a hold ends."""

    ranges: str | None = None
    watch: str | None = None
    hold: str = ""


class _Switch(Table):
    erasure: float | None = Field(default=None, ge=0, le=1)
    receiver: str | None = None
    off: bool = False


class Api:
    def __init__(self, board: Callable[[], Board], tiles: Tiles | None) -> None:
        self._board, self._tiles, self._told = board, tiles, ""
        # Few threads, since each competes with fusion. A long download has one to itself.
        self._asking, self._exporting = ThreadPoolExecutor(2), ThreadPoolExecutor(1)

    def routes(self) -> list[web.RouteDef]:
        questions = self._state, self._band, self._track, self._transmissions, self._stations
        return [
            *(web.get(f"/{ask.__name__[1:]}", self._answering(ask)) for ask in questions),
            web.get("/spectrum", self._answering(self._spectrum)),
            web.get("/export", self._export),
            web.get("/sound", self._sound),
            web.post("/time", self._time),
            web.post("/sweep", self._retune),
            web.post("/label", self._label),
            web.post("/controls", self._control),
        ]

    def close(self) -> None:
        for pool in (self._asking, self._exporting):
            pool.shutdown(wait=False, cancel_futures=True)

    async def work(self, job: Callable[[], Any], pool: ThreadPoolExecutor | None = None) -> Any:
        """A file that has gone is one message, here and on the page; any other error is the asker's."""

        def guarded() -> Any:
            try:
                self._board().check()
                self._board().history.extent()
            except SemsenseError as error:
                if self._told != str(error):
                    self._told = str(error)
                    log.warning("%s", error)
                raise web.HTTPGone(text=str(error)) from None
            try:
                return job()
            except (SemsenseError, OSError) as error:
                raise web.HTTPBadRequest(text=str(error)) from None

        return await asyncio.get_running_loop().run_in_executor(pool or self._asking, guarded)

    def _answering(self, ask: Callable[[_Question], object]) -> Handler:
        async def answer(request: web.Request) -> web.StreamResponse:
            question = _valid(_Question, dict(request.query))
            text = await self.work(lambda: json.dumps(ask(question), separators=(",", ":")))
            return web.json_response(text=text)

        return answer

    def _state(self, question: _Question) -> Line:
        return self._board().state(question.at) | {"tiles": self._tiles and self._tiles._asdict()}

    def _band(self, question: _Question) -> Line:
        if question.since is None or question.until is None or question.until <= question.since:
            raise SemsenseError("give since, and a later until")
        return answers.band(self._board(), question.since, question.until, question.span)

    def _track(self, question: _Question) -> Line:
        at_s = math.inf if question.at is None else question.at
        return answers.track(self._board().history, question.track or 0, at_s)

    def _transmissions(self, question: _Question) -> Line:
        return answers.transmissions(self._board().history, self._query(question), question.at)

    def _stations(self, question: _Question) -> list[str]:
        return self._board().history.stations()

    def _spectrum(self, question: _Question) -> Line:
        board = self._board()
        if not (isinstance(board, LiveBoard) and board.site.live):
            raise SemsenseError("only a live node's own page can ask a receiver for its spectrum")
        came_s, levels = board.node.spectra.look(board.site.number(question.receiver)) or (0, None)
        return {"came_s": came_s, "age_s": time.time() - came_s, "levels_db": levels}

    def _query(self, question: _Question) -> Query:
        query = answers.searched(self._board().history, question.search)
        return replace(
            query,
            since_s=-math.inf if question.since is None else question.since,
            until_s=math.inf if question.until is None else question.until,
            band=query.band or question.span,
            track=query.track if question.track is None else question.track,
        )

    async def _export(self, request: web.Request) -> web.StreamResponse:
        """Through a file, so that a slow download does not keep the history open."""
        question = _valid(_Question, dict(request.query))

        def write() -> IO[bytes]:
            query, suffix = self._query(question), f".{question.format}"
            pieces = export.render(self._board().history, query, suffix)
            file = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
            file.writelines(map(str.encode, pieces))
            file.seek(0)
            return file

        saved_as = f'attachment; filename="transmissions.{question.format}"'
        file = await self.work(write, self._exporting)
        return web.Response(body=file, headers={"Content-Disposition": saved_as})

    async def _sound(self, request: web.Request) -> web.StreamResponse:
        question = _valid(_Question, dict(request.query))

        def make() -> bytes:
            held, at_s = self._board().history, question.at or 0
            for entry in held.transmissions(Query(at_s, at_s + 1e-3, track=question.track))[-1:]:
                return evidence.sound(evidence.stretches(held, entry))
            raise SemsenseError("the history holds no such transmission")

        return web.Response(body=await self.work(make, self._exporting), content_type="audio/wav")

    async def _time(self, request: web.Request) -> web.StreamResponse:
        wanted, board = _valid(_Timed, await request.read()), self._board()
        if not (isinstance(board, LiveBoard) and (clips := board.node.interpreter.clips)):
            raise web.HTTPBadRequest(text="only a live node with a reference can ask for clips")
        await self.work(lambda: clips.ask(wanted.track))
        return web.json_response({})

    async def _retune(self, request: web.Request) -> web.StreamResponse:
        typed, board = _valid(_Retune, await request.read()), self._board()

        def change() -> None:
            if not isinstance(board, LiveBoard):
                raise SemsenseError("only a live node's own page can retune its receivers")
            ranges, watch, held = map(answers.typed_bands, (typed.ranges, typed.watch, typed.hold))
            if ranges == ():
                raise SemsenseError("give a range, such as 144-148")
            board.node.retune(ranges, watch, sum(held[0]) / 2 if held else None)

        await self.work(change)
        return web.json_response({})

    async def _label(self, request: web.Request) -> web.StreamResponse:
        label = _valid(_Label, await request.read())

        def write() -> None:
            path = self._board().history.path
            if label.name is not None:
                history.name(path, label.track, label.name)
            history.annotate(path, label.track, label.note)

        await self.work(write)
        return web.json_response({})

    async def _control(self, request: web.Request) -> web.StreamResponse:
        if not (controls := self._board().controls):
            raise web.HTTPNotFound(text="Only the demo has controls.")
        change = _valid(_Switch, await request.read())
        if change.erasure is not None:
            controls.erasure = change.erasure
        if change.receiver is not None:
            (controls.off.add if change.off else controls.off.discard)(change.receiver)
        controls.apply()
        return web.json_response({})


def _valid(kind: type[T], given: bytes | dict[str, str]) -> T:
    try:
        if isinstance(given, bytes):
            return kind.model_validate_json(given)
        return kind.model_validate(given)
    except ValidationError as error:
        raise web.HTTPBadRequest(text=explain(error)) from None
