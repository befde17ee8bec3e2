"""`semsense demo`."""

import argparse
import contextlib
import sys
from collections import deque
from typing import Any

from gnuradio import semsense

from semsense.cli.roles import fusion_block, play
from semsense.dashboard.board import Controls
from semsense.evaluation.scoring import pool, score_scenes
from semsense.fusion.text import describe, describe_emitter
from semsense.inputs import lay_out
from semsense.simulate.site import SimulatedSite, site_for
from semsense.site import Site
from semsense.values import Emitter, Result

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


def run(args: argparse.Namespace) -> None:
    kind = args.scenes or ("reference" if args.model in ("compact", "paper") else "town")
    # Someone is watching, so the town runs by the clock until they stop it.
    endless = sys.stdout.isatty() and kind == "town" and not args.intervals
    length = "" if endless else f",intervals={args.intervals or (100 if kind == 'town' else 200)}"
    settings = site_for(
        kind,
        args.seed,
        args.receivers or (6 if kind == "town" else None),
        f"synthetic:scenes={kind},seed={args.seed}{length}",
        args.model,
    )
    site = Site.model_validate(settings | {"access": _ACCESS.get(kind)})
    text, simulated = (
        sys.stderr if str(args.out) == "-" else sys.stdout,
        SimulatedSite(site, args.seed, kind),
    )
    print(
        f"{len(site.names)} simulated receivers each turn {simulated.clock.samples:,} samples "
        "into a report of a few bytes for each signal, and send it over ZeroMQ.\n"
        "The first run compiles its kernels, which takes a minute.",
        file=text,
        flush=True,
    )
    node = fusion_block(args, site, args.out or "")
    results: deque[Result] = deque(maxlen=_SCORED)
    node.listeners.append(results.extend)
    flowgraph = semsense.site_flowgraph(site, node, erasure=args.erasure, seed=args.seed)
    dashboard = node.serve(args.serve or "127.0.0.1", args.tiles)
    dashboard.board.truth = lambda interval: next(simulated.truth([interval]))["emitters"]
    dashboard.board.controls = _Switches(flowgraph.receivers, args.erasure)
    print(
        f"\nWatch it at {dashboard.url}" + "; Ctrl-C ends it with its score" * endless + "\n",
        file=text,
        flush=True,
    )
    with contextlib.suppress(*[KeyboardInterrupt] * endless), contextlib.closing(dashboard):
        play(flowgraph)
    if results:
        _summarize(site, simulated, list(results), text)


class _Switches(Controls):
    def __init__(self, receivers: list[Any], erasure: float) -> None:
        super().__init__(erasure)
        self._receivers = receivers

    def apply(self) -> None:
        for number, receiver in enumerate(self._receivers):
            receiver.set_erasure(1.0 if number in self.off else self.erasure)


def _summarize(site: Site, simulated: SimulatedSite, results: list[Result], text: Any) -> None:
    truths = list(simulated.truth(result.interval for result in results))
    print(describe(results[-1], len(site.names)), end="\n\n", file=text)
    for true in truths[-1]["emitters"]:
        emitter = Emitter(**{key: true[key] for key in ("x_m", "y_m", "freq_hz", "bandwidth_hz")})
        print(f"{'truth':>26}  {describe_emitter(emitter)}  {true['waveform']}", file=text)
    scored = score_scenes([result.to_dict() for result in results], truths, lay_out(site).bounds_m)
    print(f"\n{pool(scored).describe()}", file=text)
