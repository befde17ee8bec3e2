"""What a sweep catches, and what it may miss."""

from collections.abc import Iterator

from semsense.doctor.finding import Finding
from semsense.inputs.clocks import references
from semsense.site import Site

_SURE_VISITS = 2  # that confirm a weak signal's track; a clear one needs one


def check(site: Site) -> Iterator[Finding]:
    if not (sweep := site.sweep):
        return
    step_s, revisit = site.interval_s, sweep.longest_revisit
    yield Finding(
        "ok",
        f"it sweeps {len(sweep.steps)} steps, and is back at each within {revisit * step_s:.3g} s; "
        f"a transmission of {(revisit + 1) * step_s:.3g} s is sure to be caught, "
        f"or of {(_SURE_VISITS * revisit + 1) * step_s:.3g} s if it is weak or at a step's edge",
    )
    centers = ", ".join(f"{step.center_hz / 1e6:.9g}" for step in sweep.round)
    yield Finding("ok", f"each round visits {centers} MHz")
    watched = {step for own in sweep.watch if (step := sweep.step_of(sum(own) / 2))}
    if watched:
        often = max(map(sweep.revisit, watched))
        yield Finding(
            "ok",
            f"watched channels are heard every {often * step_s:.3g} s, "
            f"so {(often + 1) * step_s:.3g} s is enough there",
        )
    for step in sorted(watched) if (stations := references(site)) else ():
        if not any(abs(s.freq_hz - step.center_hz) < sweep.sample_rate / 2 for s in stations):
            yield Finding(
                "warn",
                f"the step at {step.center_hz / 1e6:g} MHz has a watched channel and no reference",
                "its emitters are located by power; a reference must be in the same step",
            )
