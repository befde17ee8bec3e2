"""`semsense demo`."""

import argparse
import sys

from gnuradio import semsense

from semsense.cli.roles import play
from semsense.evaluation.scoring import pool, score_scenes
from semsense.fusion.output import Line, describe, describe_emitter
from semsense.receiver.quantizer import Quantizer
from semsense.report import frame
from semsense.simulate import scenes
from semsense.simulate.site import SimulatedSite, reference_site
from semsense.site import Site

_SHOWN = 5
_ACCESS = {"channels": 20, "width_hz": 2e6, "users": 4}


def run(args: argparse.Namespace) -> None:
    source = f"synthetic:seed={args.seed},intervals={args.intervals}"
    settings = reference_site(scenes.draw_receivers(args.seed, args.receivers), source, args.model)
    site = Site.model_validate(settings | {"access": _ACCESS if args.access else None})
    node = semsense.fusion(site, args.out or "", args.overwrite)
    lines: list[Line] = []
    node.listeners.append(lines.extend)
    quantizer = Quantizer(site.open_model().manifest.quantizer)
    size = frame.HEADER_BYTES + frame.payload_bytes(quantizer.size, quantizer.bits)
    text = sys.stderr if str(args.out) == "-" else sys.stdout
    print(
        f"{args.receivers} simulated receivers in 1 km² hear {args.intervals} scenes of 1 to 3 emitters.\n"
        f"Each turns {scenes.SAMPLES:,} samples into a report of {size} bytes, and sends it over ZeroMQ.\n",
        file=text,
        flush=True,
    )
    play(semsense.site_flowgraph(site, node, erasure=args.erasure, seed=args.seed))

    truths = list(SimulatedSite(site, args.seed).truth(range(args.intervals)))
    for line, truth in zip(lines[:_SHOWN], truths, strict=False):
        print(describe(line, args.receivers), file=text)
        for emitter in truth["emitters"]:
            print(f"{'truth':>26}  {describe_emitter(emitter)}", file=text)
        print(file=text)
    print(pool(score_scenes(lines, truths, site.bounds_m)).describe(), file=text)
