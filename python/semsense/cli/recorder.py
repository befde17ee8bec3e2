"""The flowgraph of `semsense record`."""

import logging
import shlex
import time
from fractions import Fraction
from pathlib import Path
from urllib.parse import quote

import pmt
import tomlkit
from gnuradio import gr, semsense
from gnuradio.semsense._block import DONE, Block, Streams
from gnuradio.semsense._streams import IQ, IQ_BATCH, read_time, split_at_tags
from tqdm import tqdm

from semsense.errors import SemsenseError
from semsense.files import check_apart, check_room, refuse_existing
from semsense.inputs import files_read, lat_lons, open_source
from semsense.receiver.devices import check_distinct
from semsense.recordings.sigmf_files import META
from semsense.recordings.writer import SigmfWriter
from semsense.site import Site

log = logging.getLogger(__name__)
_PATIENCE_S = 20.0
_SLOW_DISK_S = 3.0  # a recording has no deadline, so this much may wait in memory
_DRIFT, _LEAST_DRIFT_S = 0.25, 0.025  # of an interval; a larger error starts a new capture


class _Recorder(Block):
    """Waits until all the radios run, so that their recordings cover the same time."""

    def __init__(
        self, writer: SigmfWriter, site: Site, seconds: float, all_of_them: list["_Recorder"]
    ) -> None:
        self._writer, self._rate, self._all = writer, site.band.sample_rate or 0, all_of_them
        self._wanted, self._sweeps = round(seconds * self._rate), bool(site.sweep)
        self._skipped = 0  # samples' worth of time that retunes took
        self._tolerance_s = max(_DRIFT * site.interval_s, _LEAST_DRIFT_S)
        self.gaps = 0
        self._next_s, self._written_s = Fraction(0), Fraction(-1)  # really, and as the file counts
        self.heard_s: float | None = None
        super().__init__([IQ], batch=IQ_BATCH)

    @property
    def done(self) -> float:
        return (self._writer.samples + self._skipped) / self._wanted

    def process(self, inputs: Streams, outputs: Streams) -> int:
        self.heard_s = time.monotonic()
        for tags, piece in split_at_tags(self, inputs[0]):
            self._next_s = read_time(tags["rx_time"]) if "rx_time" in tags else self._next_s
            if "rx_freq" in tags:
                self._writer.center_hz = pmt.to_double(tags["rx_freq"])
            length_s = len(piece) / Fraction(self._rate)
            if all(other.heard_s for other in self._all) and self.done < 1:
                anew = "rx_freq" in tags or abs(self._next_s - self._written_s) > self._tolerance_s
                if self._writer.samples and "rx_freq" in tags:
                    self.gaps += not self._sweeps
                    self._skipped += self._sweeps * round(
                        (self._next_s - self._written_s) * self._rate
                    )
                left = max(self._wanted - self._writer.samples - self._skipped, 1)
                self._writer.add(piece[:left], self._next_s if anew else None)
                self._written_s = (self._next_s if anew else self._written_s) + length_s
            self._next_s += length_s
        self.consume(0, len(inputs[0]))
        return DONE if self.done >= 1 else 0

    def finish(self) -> None:
        self._writer.close()


def record_site(
    site: Site, folder: Path, names: list[str], seconds: float, overwrite: bool
) -> None:
    check_distinct(site, names)
    sources = [semsense.radio_source(site, name) for name in names]
    refuse_existing(folder, overwrite)
    check_apart([folder / "site.toml"], files_read(site))
    folder.mkdir(parents=True, exist_ok=True)
    check_room(folder, 8 * len(names) * seconds * open_source(site, names[0]).sample_rate)
    flowgraph, recorders = gr.top_block(), list[_Recorder]()
    for name, source in zip(names, sources, strict=True):
        source.tuner.backlog.late_s = _SLOW_DISK_S
        described: dict = {"core:hw": site.receivers[site.number(name)].source}
        if place := lat_lons(site).get(site.number(name)):
            described["core:geolocation"] = {"type": "Point", "coordinates": place[::-1]}
        writer = SigmfWriter(
            folder / quote(name, safe=""),
            site.band.sample_rate,
            site.band.center_hz,
            described,
        )
        recorders.append(_Recorder(writer, site, max(seconds, 2 * site.interval_s), recorders))
        flowgraph.connect(source, recorders[-1])
    started_s = time.monotonic()
    with tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar}|", disable=None, leave=False) as bar:

        def tick() -> None:
            bar.update(min(r.done for r in recorders) - bar.n)
            for name, recorder in zip(names, recorders, strict=True):
                if (
                    recorder.done < 1
                    and time.monotonic() - (recorder.heard_s or started_s) > _PATIENCE_S
                ):
                    raise SemsenseError(
                        f"the radio of receiver '{name}' gave nothing for {_PATIENCE_S:.0f} s"
                    )

        try:
            semsense.run(flowgraph, tick)
        finally:
            if any(recorder.done for recorder in recorders):
                _write_site(site, folder)
    for name, recorder in zip(names, recorders, strict=True):
        if recorder.gaps:
            log.warning(
                "receiver '%s' lost samples, so its recording is in %d captures",
                name,
                recorder.gaps + 1,
            )
    print(f"Recorded {len(names)} of {len(site.names)} receivers. With all of them in {folder}:")
    print(f"semsense run {shlex.quote(str(folder / 'site.toml'))}")


def _write_site(site: Site, folder: Path) -> None:
    """The same site, with recordings for radios."""
    settings = site.stated(exclude={"link", "mode", "calibration"})
    settings.get("propagation", {}).pop("calibration", None)
    if site.calibration_file:
        settings["calibration"] = str(site.calibration_file.resolve())
    if site.path(site.model).is_dir():
        settings["model"] = str(site.path(site.model).resolve())
    if site.access and site.path(site.access.policy).is_dir():
        settings["access"]["policy"] = str(site.path(site.access.policy).resolve())
    if site.licences:
        settings["licences"] = str(site.path(site.licences).resolve())
    for receiver in settings["receiver"]:
        receiver["source"] = quote(receiver["name"], safe="") + META
        receiver.pop("datagrams", None)
    (folder / "site.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
