from dataclasses import replace

import numpy as np
import pytest

import support
from semsense.errors import SemsenseError
from semsense.evaluation.scene_set import PRIOR, decode
from semsense.fusion.node import FusionNode
from semsense.inputs import open_model
from semsense.receiver.encoder import LatentEncoder
from semsense.receiver.features import FeatureExtractor
from semsense.report import frame
from semsense.report.control import End, Health, Status, name_tag
from semsense.report.frame import Kind
from semsense.simulate.scenes import Scene
from semsense.site import Site

SITE = support.site(positions=support.SQUARE[:1])
MODEL = open_model(SITE)
TAG = frame.model_tag(MODEL.digest)
STATUS = Status(name_tag("rx1"), 40e6, 915e6, 0.001, MODEL.digest[:4])


def push(node, *frames, now_s=1.0):
    return [result.to_dict() for batch in node.push(frames, now_s) for result in batch]


def latents(iqs):
    features = FeatureExtractor(MODEL.manifest.features, 40e6, 0.001).push(np.concatenate(iqs))[1]
    return LatentEncoder(MODEL).latents(features)


def test_bad_frames_are_counted_and_change_nothing():
    node = FusionNode(SITE)
    good = frame.encode(Kind.LATENTS, 0, TAG, 5, bytes(8))
    bad = [
        good[:-1] + b"?",
        b"hello",
        frame.encode(Kind.LATENTS, 9, TAG, 5, bytes(8)),
        frame.encode(Kind.LATENTS, 0, TAG ^ 1, 5, bytes(8)),
        frame.encode(Kind.LATENTS, 0, TAG, 6, bytes(7)),
        frame.encode(Kind.STATUS, 0, TAG, 6, b"short"),
        good,
    ]
    results = push(node, good, *bad, frame.encode(Kind.END, 0, TAG, 7, End(1).pack()))
    assert [(r["interval"], r["receivers"], r["emitters"]) for r in results] == [
        (5, ["rx1"], []),
        (6, [], None),
    ]
    assert node.dropped.total() == len(bad)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": b"what"}, "another model"),
        ({"sample_rate": 20e6}, "sample rate of 20000000"),
        ({"center_hz": 868e6}, "centre frequency"),
        ({"interval_s": 0.002}, "interval_s"),
        ({"name": name_tag("south")}, "another name"),
    ],
)
def test_other_settings_stop_a_replay_and_are_ignored_live(change, words, caplog):
    status = frame.encode(Kind.STATUS, 0, TAG, 1000, replace(STATUS, **change).pack())
    with pytest.raises(SemsenseError, match=words):
        push(FusionNode(SITE), status)
    live = FusionNode(support.site("synthetic:", support.SQUARE[:1]))
    assert push(live, status, frame.encode(Kind.LATENTS, 0, TAG, 1000, bytes(8))) == []
    assert words in caplog.text
    assert live.dropped["mismatched settings"] == 2


def test_what_was_finished_comes_out_before_a_receivers_failure():
    frames = [frame.encode(Kind.LATENTS, 0, TAG, i, bytes(8)) for i in range(5)]
    batches = FusionNode(SITE).push(
        [*frames, frame.encode(Kind.END, 0, TAG, 5, End(5, "no disk").pack())], 1.0
    )
    assert len(next(batches)) == 5
    with pytest.raises(SemsenseError, match="'rx1' stopped early: no disk"):
        next(batches)


def decoded(sent, alive, positions):
    return decode(MODEL, PRIOR, sent, alive, np.broadcast_to(positions, (*alive.shape, 2)), 40e6)


def test_the_decoder_ignores_order_and_absent_receivers():
    sent = latents(
        [Scene(4, i).heard(r, p) for i in range(20) for r, p in enumerate(support.SQUARE)]
    ).reshape(20, 4, 16)
    expected = decoded(sent, np.ones((20, 4), bool), support.SQUARE)
    order = [2, 0, 1, 3, 1]
    alive = np.broadcast_to([True, True, False, True, True], (20, 5))
    for pair in zip(expected, decoded(sent[:, order], alive, support.SQUARE[order]), strict=True):
        np.testing.assert_allclose(
            *([(e["x_m"], e["y_m"]) for e in found] for found in pair), atol=5
        )


def test_noise_alone_is_no_emitter():
    sent = latents([Scene(4, i).heard(0, (1e7, 1e7)) for i in range(80)]).reshape(20, 4, 16)
    assert decoded(sent, np.ones((20, 4), bool), support.SQUARE) == [[]] * 20


def test_a_receiver_may_announce_its_position():
    settings = support.settings(
        "synthetic:", support.SQUARE[:1], origin={"lat": 40.0, "lon": -111.0}
    )
    del settings["receiver"][0]["x_m"], settings["receiver"][0]["y_m"]
    node = FusionNode(Site.model_validate(settings))
    assert push(node, frame.encode(Kind.LATENTS, 0, TAG, 1000, bytes(8))) == []
    assert node.dropped["no position yet"] == 1
    mistyped, status = (
        frame.encode(Kind.STATUS, 0, TAG, 1000, replace(STATUS, lat_lon=(40.001, lon)).pack())
        for lon in (111.0, -111.0)
    )
    push(node, mistyped)
    assert not node.known.layout.placed.any()
    (line,) = push(node, status, frame.encode(Kind.LATENTS, 0, TAG, 1000, bytes(8)))
    assert line["receivers"] == ["rx1"]
    np.testing.assert_allclose(node.known.layout.positions_m, [(0, 111)], atol=2)
    with pytest.raises(SemsenseError, match="add origin"):
        FusionNode(Site.model_validate(settings | {"origin": None}))


@pytest.mark.parametrize("offset_s", [-5, -1.79e9 + 50.3])
def test_a_clock_is_named_however_far_off_and_old_health_is_unknown(offset_s):
    node, now_s = FusionNode(support.site("synthetic:", support.SQUARE[:1])), 1.8e9
    interval, part = divmod(now_s + offset_s, 0.001)
    health = replace(Health(int(part * 1e6), offset_s + 0.001, 0.1), noise_db=-40)
    push(node, frame.encode(Kind.HEALTH, 0, TAG, int(interval), health.pack()), now_s=now_s + 0.001)
    assert node.health(now_s)["rx1"]["clock_off"]
    assert [node.health(now_s + s)["rx1"]["noise_db"] for s in (1, 60)] == [-40, None]


def test_an_old_status_sent_again_changes_nothing():
    node = FusionNode(support.site("synthetic:", support.SQUARE[:1]))
    old = frame.encode(Kind.STATUS, 0, TAG, 1000, replace(STATUS, center_hz=868e6).pack())
    (line,) = push(node, old, frame.encode(Kind.LATENTS, 0, TAG, 60_000, bytes(8)), now_s=60.0)
    assert line["receivers"] == ["rx1"] and not node.gate.refused
