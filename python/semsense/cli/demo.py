"""`semsense demo`."""

from __future__ import annotations

import contextlib
import sys
from collections import deque
from typing import TYPE_CHECKING, Any

import click

from semsense.cli import options
from semsense.cli.roles import fusion_block, play

if TYPE_CHECKING:
    from semsense.dashboard.board import Controls
    from semsense.simulate.site import SimulatedSite
    from semsense.site import Site
    from semsense.values import Result


_SCORED = 3000  # intervals
_ACCESS = {
    "town": {
        "channels": 16,
        "width_hz": 150e3,
        "users": 3,
        "amc_every": 50,
        "quorum": 1,
        "latency_slots": 6,
        "quiet": 0.2,
        "false_alarm": 1e-6,
    },
    "reference": {"channels": 20, "width_hz": 2e6, "users": 4},
}


@options.command("--erasure 0.3")
@options.scenes("town")
@options.erasure
@click.option("--model", help="a shipped model or a folder; default: the scenes' own")
@options.results
def demo(
    scenes: str | None,
    intervals: int | None,
    receivers: int | None,
    seed: int,
    erasure: float,
    model: str | None,
    **outputs: Any,
) -> None:
    """Run a simulated town, show it, and score it."""
    wanted = options.Results(**outputs)
    from gnuradio import semsense

    from semsense.inputs import open_model
    from semsense.simulate.demo_town import repeater_settings
    from semsense.simulate.site import SimulatedSite, site_for
    from semsense.site import Site

    kind = scenes or ("reference" if model in ("compact", "paper") else "town")
    # Someone is watching, so the town runs by the clock until they stop it.
    endless = sys.stdout.isatty() and kind == "town" and not intervals
    length = "" if endless else f",intervals={intervals or (100 if kind == 'town' else 200)}"
    settings = site_for(
        kind,
        seed,
        receivers or (6 if kind == "town" else None),
        f"synthetic:scenes={kind},seed={seed}{length}",
        model,
    )
    site = Site.model_validate(settings | {"access": _ACCESS.get(kind)})
    if kind == "town" and open_model(site).manifest.detects:
        site = Site.model_validate(settings | {"access": _ACCESS[kind]} | repeater_settings())
    text, simulated = (
        sys.stderr if str(wanted.out) == "-" else sys.stdout,
        SimulatedSite(site, seed, kind),
    )
    print(
        f"{len(site.names)} simulated receivers each turn {simulated.clock.samples:,} samples "
        "into a report of a few bytes for each signal, and send it over ZeroMQ.\n"
        "The first run compiles its kernels, which takes a minute.",
        file=text,
        flush=True,
    )
    node = fusion_block(wanted, site, wanted.out or "")
    results: deque[Result] = deque(maxlen=_SCORED)
    node.listeners.append(results.extend)
    flowgraph = semsense.site_flowgraph(site, node, erasure=erasure, seed=seed)
    dashboard = node.serve(wanted.serve or "127.0.0.1", wanted.tiles)
    dashboard.board.truth = lambda interval: next(simulated.truth([interval]))["emitters"]
    dashboard.board.controls = _switches(flowgraph.receivers, erasure)
    print(
        f"\nWatch it at {dashboard.url}" + "\nCtrl-C ends it with its score" * endless + "\n",
        file=text,
        flush=True,
    )
    with contextlib.suppress(*[KeyboardInterrupt] * endless), contextlib.closing(dashboard):
        play(flowgraph)
    if results:
        _summarize(site, simulated, list(results), text)


def _switches(receivers: list[Any], erasure: float) -> Controls:
    from semsense.dashboard.board import Controls

    class Switches(Controls):
        def apply(self) -> None:
            for receiver in receivers:
                receiver.set_erasure(1.0 if receiver.hears in self.off else self.erasure)

    return Switches(erasure)


def _summarize(site: Site, simulated: SimulatedSite, results: list[Result], text: Any) -> None:
    from semsense.evaluation.scoring import pool, score_scenes
    from semsense.fusion.text import describe, describe_emitter
    from semsense.inputs import lay_out
    from semsense.values import Emitter

    truths = list(simulated.truth(result.interval for result in results))
    print(describe(results[-1], len(site.names)), end="\n\n", file=text)
    for true in truths[-1]["emitters"]:
        emitter = Emitter(**{key: true[key] for key in ("x_m", "y_m", "freq_hz", "bandwidth_hz")})
        print(f"{'truth':>26}  {describe_emitter(emitter)}  {true['waveform']}", file=text)
    scored = score_scenes([result.to_dict() for result in results], truths, lay_out(site).bounds_m)
    print(f"\n{pool(scored).describe()}", file=text)
