"""Whether a site can locate by time differences, and why lately it has not."""

from collections.abc import Iterator

from semsense.doctor.finding import Finding
from semsense.fusion.timer import MISPLACED
from semsense.history import History
from semsense.inputs import open_model, open_source
from semsense.inputs.clocks import cuts_clips, has_gnss, references
from semsense.site import Site
from semsense.timing.sighting import FEWEST_RECEIVERS

_TOLD = 5  # reasons
_ENOUGH_S = 2.0  # of IQ, for what the fusion node asks


def check(site: Site) -> Iterator[Finding]:
    if not open_model(site).manifest.detects:
        return
    source = open_source(site, site.names[0])
    by_gnss = sum(has_gnss(site, name) for name in site.names) >= FEWEST_RECEIVERS
    heard = [
        s.name
        for s in references(site)
        if site.band.holds(s.freq_hz, source.sample_rate, source.center_hz)
    ]
    cutting = sum(cuts_clips(site, name) for name in site.names)
    if not (heard or by_gnss):
        yield Finding(
            "warn" if references(site) else "ok",
            "emitters are located by power: no station with a position is in the band",
            "to locate by time differences, add such a [[station]], as a repeater's output",
        )
    elif cutting < FEWEST_RECEIVERS:
        yield Finding(
            "warn",
            f"emitters are located by power: only {cutting} receivers send clips",
            "set bytes_per_s under [clips]; receivers with datagrams send none without it",
        )
    else:
        clock = "GNSS" if by_gnss else ", ".join(dict.fromkeys(heard[:_TOLD]))
        unasked = site.band.watch or not site.live
        what = "what is watched" if site.band.watch else "every signal" if unasked else "on request"
        yield Finding(
            "ok",
            f"time differences locate {what}, with the time from {clock}",
            "" if unasked else "list channels in watch under [band], to have them timed unasked",
        )
        if (
            site.live
            and (kept_s := site.clips.memory_mb * 1e6 / 8 / source.sample_rate) < _ENOUGH_S
        ):
            yield Finding(
                "warn",
                f"receivers keep only {kept_s:.1f} s of IQ, too little for alerts and requests",
                f"set memory_mb = {_ENOUGH_S * 8 * source.sample_rate / 1e6:.0f} under [clips]",
            )
    if site.clips.evidence and not (site.band.watch and site.history):
        yield Finding("warn", "no evidence is kept", "it needs a history, and watch under [band]")
    if site.history_file and site.history_file.is_file():
        for why, tracks in History(site.history_file).untimed()[:_TOLD]:
            yield Finding("warn", f"{tracks} of the latest tracks were located by power: {why}")
        for notice in History(site.history_file).notices()[-100:]:
            if notice.text.endswith(MISPLACED):
                yield Finding("warn", notice.text, "check its position")
