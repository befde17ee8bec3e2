"""All that a fusion node does with its results beyond writing them out: history and alerts."""

import contextlib
import logging
import queue
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from semsense.errors import SemsenseError
from semsense.fusion.fuser import Fuser
from semsense.history.courier import Courier
from semsense.history.endpoints import endpoints
from semsense.history.recall import Earlier
from semsense.history.records import Alert
from semsense.history.rules import HISTORY, Message, Rules
from semsense.history.schema import microseconds
from semsense.history.vitals import Vitals
from semsense.history.writer import Writer
from semsense.site import Site
from semsense.site.keeping import Retention
from semsense.values import Result, seconds_of

log = logging.getLogger(__name__)
_LAST_DELIVERIES_S = 5.0
_BRIEF = Retention(transmissions_days=2, health_days=2, size_mb=200)


class Keeper:
    """Make it before the fuser's first interval, and give it each batch before anyone else."""

    def __init__(self, site: Site, fuser: Fuser, history: Path | None, past: bool = False) -> None:
        """Results of the `past`, as from a log, raise no alerts."""
        self._site, self._fuser = site, fuser
        self._live, self._notices = site.live and not past, queue.SimpleQueue[str]()
        self._couriers = {
            rule.title: [Courier(own, self._notices) for own in endpoints(site, rule)]
            for rule in site.alerts * (not past)
        }
        self._rules = Rules(site, fuser.known.origin) if self._couriers else None
        self._vitals = Vitals(site.names, site.interval_s, {})
        self._judges_health = any(rule.when == "health" for rule in site.alerts)
        self._writer = Writer(history, site, fuser, self._live) if history else None
        if self._writer and not past:
            earlier: Earlier = self._writer.earlier
            left_open = earlier.open_alerts if self._live else []
            self._rules = Rules(site, fuser.known.origin, earlier.last_alert, left_open)

    def keep_briefly(self, history: Path) -> None:
        """For a node with no history, from now on, in a small file that is not kept."""
        site, number = self._site.model_copy(update={"retention": _BRIEF}), self._fuser.last_number
        self._writer = Writer(history, site, self._fuser, self._live)
        self._fuser.count_from(number)

    def add(self, results: list[Result]) -> list[Result]:
        """The same results, with a note while the history cannot be written."""
        problem = self._writer and self._writer.problem
        if self._writer:
            with self._writer.recording() as recorder:
                recorder.add(results)
        for result in results if self._rules else ():
            assert self._rules
            if self._judges_health:
                self._vitals.add(microseconds(seconds_of(result.time)), result)
                self._vitals.rows.clear()
            problems = self._vitals.problems | ({HISTORY: problem} if problem else {})
            self._tell(self._rules.follow(result, problems))
        if problem:
            return [replace(own, notes=own.notes | {"history_error": problem}) for own in results]
        return results

    def close(self) -> None:
        if self._rules and not (self._live and self._writer):
            self._tell(self._rules.stop())
        until_s = time.monotonic() + _LAST_DELIVERIES_S
        for couriers in self._couriers.values():
            for courier in couriers:
                courier.close(until_s)
        self._tell(())
        self._couriers.clear()
        if writer := self._writer:
            self._writer = None
            writer.close()

    def _ask_for_clips(self, alert: Alert) -> None:
        clips = self._fuser.clips
        if clips and self._live and alert.track and alert.end_s is None:
            with contextlib.suppress(SemsenseError):  # it is off the air already
                clips.ask(alert.track, alert.start_s)

    def _tell(self, messages: Iterable[Message]) -> None:
        told = list(messages)
        for message in told:
            log.warning("alert '%s': %s", message.alert.rule, message.text)
            self._ask_for_clips(message.alert)
            for courier in self._couriers.get(message.alert.rule, ()):
                courier.post(message.to_dict())
        notices = [self._notices.get() for _ in range(self._notices.qsize())]
        if self._writer and (told or notices):
            with self._writer.recording() as recorder:
                for message in told:
                    recorder.alert(message.alert)
                for text in notices:
                    recorder.notice(text)
