"""A site's model, and where each of its receivers gets its IQ."""

import logging
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from semsense.errors import SemsenseError
from semsense.models import Model, MonitorManifest
from semsense.recordings import Recording, open_recording
from semsense.recordings.opening import Remedies
from semsense.recordings.pipes import STANDARD_INPUT
from semsense.recordings.recording import seconds
from semsense.recordings.sigmf_files import DATA, META
from semsense.site import Site
from semsense.site.band import band_mismatch
from semsense.site.receiver import Receiver, Synthetic, profiles

log = logging.getLogger(__name__)
_REMEDIES = Remedies(
    "set the receiver's format", "set sample_rate under [band]", "set center_hz under [band]"
)


@dataclass(frozen=True)
class Source:
    sample_rate: float
    center_hz: float | None
    feed: Recording | Synthetic | None  # None where a radio or a flowgraph supplies the samples

    def samples(self, interval_s: float) -> int:
        """How many it will play, or 0 if that is not known."""
        if isinstance(self.feed, Synthetic):
            return round((self.feed.intervals or 0) * interval_s * self.sample_rate)
        return self.feed.samples if self.feed else 0


def open_source(site: Site, name: str) -> Source:
    """Each block of a receiver asks, so the answer is kept with the site."""
    if (Source, name) not in site.memo:
        site.memo[Source, name] = _open(site, name)
    return site.memo[Source, name]


def open_model(site: Site) -> Model[MonitorManifest]:
    if (Model, site.model) not in site.memo:
        site.memo[Model, site.model] = Model(site.model, MonitorManifest, site.file.parent)
    model = site.memo[Model, site.model]
    if site.sweep and not model.manifest.detects:
        raise SemsenseError(f"model '{site.model}' cannot sweep; 'field' can")
    return model


def files_read(site: Site) -> list[Path]:
    """Those that a run reads, and must not write."""
    sources = [site.path(r.source) for r in site.receivers if r.recorded and r.source]
    pairs = [path.with_suffix(suffix) for path in sources for suffix in (META, DATA) if path.name]
    return [site.file, *sources, *pairs, *filter(None, [site.calibration_file])]


def _open(site: Site, name: str) -> Source:
    receiver = site.receivers[site.number(name)]
    try:
        if receiver.recorded:
            return _recorded(site, receiver)
        if not site.band.sample_rate:
            profile = profiles().get(receiver.driver or "")
            hint = f", such as {profile.sample_rate:.10g}" if profile else ""
            raise SemsenseError(
                f"it names no recording, so the sample rate is unknown; {_REMEDIES.rate}{hint}"
            )
        if receiver.driver and not site.band.center_hz:
            raise SemsenseError("a radio needs center_hz, or channels to watch, under [band]")
        return Source(site.band.sample_rate, site.band.center_hz, receiver.synthetic)
    except SemsenseError as error:
        raise SemsenseError(f"receiver '{name}': {error}") from None


def check_together(sources: dict[str, Source], interval_s: float) -> None:
    """Receivers that are fused must hear one band, at one time."""
    (first_name, first), *others = sources.items()
    for name, source in others:
        if problem := band_mismatch(
            source.sample_rate, source.center_hz, first.sample_rate, first.center_hz
        ):
            raise SemsenseError(f"receiver '{name}' {problem} of receiver '{first_name}'")
    recordings = {n: s.feed for n, s in sources.items() if isinstance(s.feed, Recording)}
    untimed = [name for name, r in recordings.items() if r.captures[0].start_s is None]
    if 0 < len(untimed) < len(recordings):
        raise SemsenseError(
            f"the recording of receiver '{untimed[0]}' states no start time, and others do; set its start"
        )
    spans = sorted(
        (r.time_s(r.captures[0]), r.samples / r.sample_rate, n) for n, r in recordings.items()
    )
    for _, length_s, name in spans:
        if length_s < interval_s * (1 - 1e-9):
            raise SemsenseError(
                f"the recording of receiver '{name}' lasts {length_s:g} s, "
                f"less than interval_s = {interval_s:g}"
            )
    _warn_of_rough_starts(recordings, interval_s)
    heard_until: float | Fraction = 0
    for start_s, length_s, name in spans:
        if heard_until and start_s >= heard_until:
            log.warning(
                "the recording of '%s' starts %.6g s after all earlier ones have ended, so they "
                "are not fused with it; if they were made together, set each receiver's start",
                name,
                start_s - heard_until,
            )
        heard_until = max(heard_until, start_s + length_s)
    if len({r.path.resolve() for r in recordings.values()}) < len(recordings):
        log.warning("two receivers name the same recording")
    if all(source.center_hz is None for source in sources.values()):
        log.warning("no centre frequency is stated, so freq_hz counts from the centre of the band")


def _warn_of_rough_starts(recordings: dict[str, Recording], interval_s: float) -> None:
    starts = {name: r.start for name, r in recordings.items() if r.start}
    if rough := [f"'{name}'" for name, start in starts.items() if start.whole_seconds]:
        log.warning(
            "the start of %s is known only to a second%s; set a receiver's start to say it better",
            ", ".join(rough[:10]),
            f", so they may be {1 / interval_s:.0f} intervals apart"
            * (len(recordings) > 1 > interval_s),
        )
    if local := [f"'{name}'" for name, start in starts.items() if not start.utc]:
        log.warning(
            "the start of %s names no time zone, and is taken as UTC", ", ".join(local[:10])
        )


def _recorded(site: Site, receiver: Receiver) -> Source:
    assert receiver.source
    path, band = STANDARD_INPUT if receiver.source == "-" else site.path(receiver.source), site.band
    start_s: Fraction | None = seconds(receiver.start) if receiver.start else None
    recording = open_recording(
        path, receiver.format, None, None, start_s, _REMEDIES, band.sample_rate
    )
    rate = recording.sample_rate
    center_hz = recording.captures[0].center_hz if band.center_hz is None else band.center_hz
    if site.sweep and recording.captures[0].center_hz is None:
        raise SemsenseError(f"{path} does not say how it was tuned, which a site that sweeps needs")
    problems = [
        band_mismatch(rate, None if site.sweep else c.center_hz, band.sample_rate, center_hz)
        for c in recording.captures
    ]
    usable = tuple(
        c for c, problem in zip(recording.captures, problems, strict=True) if not problem
    )
    if not usable:
        raise SemsenseError(f"{path} {problems[0]} of the site's [band]")
    if len(usable) < len(problems):
        log.warning(
            "%s: %d captures at other frequencies are left out", path, len(problems) - len(usable)
        )
    return Source(rate, center_hz, replace(recording, captures=usable))
