"""Rules, and their delivery to servers on loopback."""

import logging
import math

import pytest

import support
from history import made
from history.made import CHANNEL_HZ, NAMES, START_S, keep, over
from semsense.doctor import keeping
from semsense.errors import SemsenseError
from semsense.fusion.fuser import Fuser
from semsense.history import courier
from semsense.history.keeper import Keeper


def alerts(path, rule, *args, **more):
    history = keep(path, made.site(alert=[rule]), *args, **more)
    return [
        (round(a.start_s - START_S, 1), round(a.end_s - START_S, 1), a.track or a.receiver)
        for a in history.alerts()[::-1]
    ]


def test_overs_close_together_are_one_event(path):
    overs = [over(1, 1, 2), over(1, 4, 5), over(1, 12, 13), over(2, 0, 0.2)]
    assert alerts(path, {"when": "unknown", "hold_s": 5}, overs, 20) == [(1, 5, 1), (12, 13, 1)]


def test_an_outage_does_not_end_an_event(path):
    found = alerts(
        path,
        {"when": "unknown", "hold_s": 2},
        [over(1, 1, 15)],
        20,
        heard=lambda t: NAMES * (not 3 < t < 12),
    )
    assert found == [(1, 15, 1)]


def test_channels_and_an_area_narrow_a_rule(path):
    rule = {"when": "unknown", "channels": "450.1 MHz", "area": {"x_m": [0, 500], "y_m": [0, 500]}}
    overs = [
        over(1, 0, 1),
        over(2, 0, 1, CHANNEL_HZ + 12.5e3, width_hz=16e3),
        over(3, 0, 1, at=(900, 300)),
        over(4, 0, 1, CHANNEL_HZ + 100e3, width_hz=400e3),
    ]
    assert sorted(track for *_, track in alerts(path, rule, overs, 2)) == [1, 4]


def test_a_rise_of_noise_at_many_receivers_is_one_event(path):
    def notes(time_s):
        db = 15 if 5 <= time_s < 10 or 1 < time_s < 1.5 else 4
        return {"noise_rise_db": dict.fromkeys(NAMES, db)}

    assert alerts(path, {"when": "noise", "hold_s": 2}, [], 15, notes=notes) == [(5, 10, None)]


def test_a_receiver_that_falls_silent_is_one_event(path):
    def heard(time_s):
        return NAMES[: 4 - (5 <= time_s < 30)]

    ((start_s, end_s, name),) = alerts(path, {"when": "health", "hold_s": 5}, [], 60, heard=heard)
    assert (name, 5 < start_s < 9, 30 < end_s < 41) == ("rx4", True, True)


def test_a_jammer_shows_as_a_rise_of_noise():
    import numpy as np

    import semsense
    from semsense import dsp

    site, rng = made.site(band={"center_hz": 450e6, "sample_rate": 250e3}), np.random.default_rng(0)
    gain = np.repeat(np.float32([0.003, 0.03]), 250_000)
    results = list(semsense.replay(site, {n: dsp.noise(rng, len(gain)) * gain for n in NAMES}))
    assert "noise_rise_db" not in results[8].notes
    assert results[-1].notes["noise_rise_db"] == pytest.approx(dict.fromkeys(NAMES, 20), abs=1)


def test_a_restart_repeats_no_alert(path, hook):
    site = made.site(mode="live", alert=[{"when": "unknown", "hold_s": 2, "notify": hook.url}])
    keep(path, site, [over(1, 0, 5)], 3)
    keep(path, site, [over(1, 0, 12)], 20, since_s=10)
    assert [(body["id"], body["state"]) for body in hook.bodies] == [(1, "start"), (1, "end")]


def test_a_hanging_endpoint_holds_up_neither_fusion_nor_another(hook, monkeypatch, caplog):
    monkeypatch.setattr(courier, "_FIRST_PAUSE_S", 0.01)
    hook.free.clear()
    hook.statuses = [503]
    with made.Hook() as other:
        site = made.site(alert=[{"when": "unknown", "hold_s": 1, "notify": [hook.url, other.url]}])
        keeper = Keeper(site, Fuser(site), None)
        keeper.add(list(made.results(site, [over(1, 0, 1)], 3)))
        support.wait_for(lambda: other.states() == ["start", "end"])
        other.shutdown()
    assert not hook.bodies
    hook.free.set()
    support.wait_for(lambda: hook.states() == ["start", "end"])
    keeper.close()
    assert "address 1 of alert 'unknown' (webhook) takes no alerts: it answers 503" in caplog.text


def test_failures_give_no_secret_away(path, hook, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    closed = support.free_address().removeprefix("tcp://")
    monkeypatch.setenv("ALERT_URL", f"http://{closed}/s3cret")
    hook.statuses = [302, 302]
    notify = ["env:ALERT_URL", f"mqtt://me:s3cret@{closed}/a", f"json://{closed}/s3cret", hook.url]
    site = made.site(alert=[{"when": "unknown", "notify": notify}])
    history = keep(path, site, [over(1, 0, math.inf)], 1)
    assert sum("takes no alerts" in notice.text for notice in history.notices()) == 4
    assert "s3cret" not in caplog.text + repr(site) + site.model_dump_json()
    assert b"s3cret" not in path.read_bytes()


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"notify": "nothing://s3cret"}, "address 1 of alert 'unknown' is not understood"),
        ({"notify": "mqtt://me:s3cret@127.0.0.1"}, "not understood"),
        ({"notify": "http://me:s3cret/x@127.0.0.1"}, "not understood"),
        ({"notify": "env:NOT_SET_s3cret"}, "not set"),
        ({"notify": "file:missing"}, "cannot be read"),
        ({"channels": [446e6]}, "outside the band"),
        ({"rise_db": 5}, "does not go with"),
        ({"when": "health", "receivers": "north"}, "no receiver"),
    ],
)
def test_a_bad_rule_is_refused_at_the_start(rule, cause):
    with pytest.raises(SemsenseError, match=cause) as error:
        site = made.Site(**made.settings(alert=[{"when": "unknown"} | rule]))
        Keeper(site, Fuser(site), None)
    assert "s3cret" not in str(error.value)


def test_doctor_sends_a_test_only_when_asked(tmp_path, hook):
    (tmp_path / "address").write_text(hook.url.replace("http", "json") + "\n")
    rule = {"when": "health", "notify": [hook.url, "file:address"]}
    site = support.write_site(tmp_path, made.settings(alert=[rule]))
    assert [own.state for own in keeping.alerts(made.Site.load(site), False)] == ["ok", "ok"]
    assert not hook.bodies
    done = support.run(*support.SEMSENSE, "doctor", site, "rx1", "--test-alert")
    assert done.stdout.count("took a test") == 2
    assert hook.bodies[0]["text"] == hook.bodies[1]["message"]
