"""Loads every kernel of the fusion node, since a live node that stalls later would miss deadlines."""

from importlib import import_module

import numpy as np

from semsense.fusion.cochannel import FEWEST_RECEIVERS
from semsense.fusion.found import FOUND
from semsense.fusion.interpreter import Interpreter
from semsense.fusion.latent_decoder import LatentDecoder
from semsense.fusion.tracker import Tracker
from semsense.inputs import open_model
from semsense.inputs.clocks import may_clip
from semsense.locating.learning import Learner
from semsense.locating.likelihood import Readings
from semsense.locating.placer import Placer
from semsense.locating.prior import Prices
from semsense.locating.several import Counter
from semsense.report import detections as payload
from semsense.report.frame import Frame, Kind
from semsense.site import Site
from semsense.values import DETECTION, Report, Span

_SPAN = Span.around(450e6, 2.4e6)


def rehearse(site: Site) -> None:
    """On a small site of its own, with the same model."""
    receivers = [{"name": name, "x_m": 100 * r, "y_m": 0} for r, name in enumerate(site.names)]
    model, band = open_model(site), {"center_hz": _SPAN.center_hz, "sample_rate": _SPAN.width_hz}
    interpreter = Interpreter(
        Site.model_validate(
            {"model": str(model.folder.resolve()), "band": band, "receiver": receivers}
        )
    )
    report: Report | Frame
    if isinstance(interpreter.decoder, LatentDecoder):
        report = Frame(Kind.LATENTS, 0, 0, 0, bytes(interpreter.decoder.quantizer.fields.bytes))
    else:
        burst = np.array([(450.3e6, 9e3, 70, 0.97, 0x0F, -12)], DETECTION)
        report = payload.unpack(payload.pack(Report(_SPAN, burst, 1))[0]).report
    interpreter.results([(0, dict.fromkeys(range(min(len(receivers), 4)), report))])
    # Whatever the model made of that, the later stages get an emitter.
    readings = Readings(*np.ones((3, 1, 1)))
    Tracker(1, 1.0).follow(0, "", np.ones(1, FOUND), readings)
    prior, receivers_m = interpreter.known.prior, interpreter.known.layout.positions_m
    readings = Readings(*np.ones((3, 1, len(receivers))))
    Placer(1, len(receivers)).place(prior, receivers_m, None, np.zeros(1, int), readings)
    learner = Learner(interpreter.known.habits)
    learner.hear(1, readings.rows(0), None)
    learner.work(prior, receivers_m)
    if len(receivers) >= FEWEST_RECEIVERS:
        Counter(prior, Prices()).count(receivers_m, readings.rows(0))
    if may_clip(site):
        import_module("scipy.signal")  # it takes a second, which the first fix would wait for
