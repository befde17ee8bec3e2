"""Live runs through the test radio."""

import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from gnuradio import gr, semsense, soapy

import support
from live import air
from live.running import Running, heard_by
from semsense.errors import SemsenseError
from semsense.inputs.stations import stations_of
from semsense.models import SHIPPED
from semsense.site import Site
from support import SEMSENSE, json_lines, read_so_far, wait_for, write_site

pytestmark = pytest.mark.usefixtures("radio_driver")


def test_faults_are_outlived_and_never_mix_times(tmp_path):
    settings = air.write_air(tmp_path, 3)
    settings["receiver"][2]["source"] += ",drift=3000"  # a day of a real crystal's drift in an hour
    faults = tmp_path / "rx1.faults"
    faults.write_text("unstartable")
    with Running(Site.model_validate(settings)) as run:
        run.hear(3, heard_by(2))
        for fault in ("overflow", "stall", "vanish"):
            faults.write_text("")
            run.hear(8, heard_by(3))
            faults.write_text(fault)
            run.hear(1 if fault == "overflow" else 14, lambda line: "rx1" not in line["receivers"])
        wait_for(lambda: run.health("rx1")["silent_s"] > 1)
        faults.write_text("")
        run.hear(20, heard_by(3))
        wait_for(lambda: run.health("rx1")["reopened"] >= 3)
        assert run.health("rx1")["overflows"] >= 1
    assert not air.mistimed(run.lines)
    assert np.mean([bool(line["emitters"]) for line in run.lines if line["receivers"]]) > 0.9


def test_the_site_that_init_writes_runs_and_gives_degrees(tmp_path, spawn):
    site, out = tmp_path / "site.toml", tmp_path / "out.jsonl"
    support.semsense("init", site)
    process = spawn(*SEMSENSE, "run", site, "--out", out, "--geojson", tmp_path / "sent.geojson")
    wait_for(lambda: process.poll() or sum(bool(x["tracks"]) for x in read_so_far(out)) > 10)
    process.terminate()
    assert process.wait(60) == 130
    tracks = [track for line in read_so_far(out) for track in line["tracks"]]
    assert all(abs(t["lat"] - 51.48) < 0.1 and abs(t["lon"]) < 0.1 for t in tracks)


def test_a_stalled_fusion_node_loses_no_report(tmp_path):
    with Running(Site.model_validate(air.write_air(tmp_path, 1))) as run:
        run.hear(5, heard_by(1))
        stalls = [2.0]
        run.node.listeners.append(lambda _: stalls and time.sleep(stalls.pop()))
        run.hear(30, heard_by(1))
    assert not run.node.dropped["late"]


def test_a_receiver_outlives_a_driver_that_hangs(tmp_path, spawn):
    settings = air.write_air(tmp_path, 1) | {"link": {"address": support.free_address()}}
    site, out, faults = write_site(tmp_path, settings), tmp_path / "out", tmp_path / "rx1.faults"
    faults.write_text("hang")
    spawn(*SEMSENSE, "fuse", site, "--out", out)
    receiver = spawn(*SEMSENSE, "receive", site, "rx1", stderr=subprocess.PIPE, text=True)
    assert any("hangs; starting again" in line for line in receiver.stderr)
    faults.write_text("")
    wait_for(lambda: any(map(heard_by(1), read_so_far(out))))


def test_too_much_gain_is_flagged(tmp_path):
    with Running(Site.model_validate(air.write_air(tmp_path, 2))) as run:
        run.hear(3, lambda line: heard_by(2)(line) and "clipped" not in line)
        run.flowgraph.sources[0].set_gain_db(120)
        run.hear(3, lambda line: line.get("clipped") == ["rx1"])
        wait_for(
            lambda: run.health("rx1")["gain_db"] == 120 and run.health("rx1")["clipping"] > 0.01
        )


def test_a_stock_soapy_source_keeps_time_too(tmp_path):
    site = Site.model_validate(air.write_air(tmp_path, 1))

    def build(site, node):
        source = soapy.source(
            f"{site.receivers[0].source[6:]},drift=-3000", "fc32", 1, "", "", [""], [""]
        )
        source.set_sample_rate(0, air.RATE)
        source.set_gain_mode(0, False)
        source.set_gain(0, 20)
        flowgraph, listener = gr.top_block(), semsense.subscriber(site, "tcp://127.0.0.1:0")
        flowgraph.connect(listener, node)
        stages = semsense.stft(site, "rx1"), semsense.encoder(site, "rx1")
        flowgraph.connect(source, *stages, semsense.publisher(site, "rx1", listener.address))
        return flowgraph

    with Running(site, build) as run:
        run.hear(60, heard_by(1))
    assert not air.mistimed(run.lines[-20:])


@pytest.mark.parametrize(
    ("table", "change", "words"),
    [
        ("band", {"sample_rate": 30e6}, "sample_rate = 30000000; it takes 100000 to 20000000"),
        ("band", {"center_hz": 2.4e9}, "center_hz = 2400000000; it takes 24000000 to"),
        ("band", {"center_hz": 1.15e9}, "centre frequency of 100000000 Hz, not the 1150000000"),
        ("radio", {"gain_db": 121}, "gain_db = 121; it takes 0 to 120"),
        ("radio", {"gain_db": None}, "give gain_db"),
        ("radio", {"gain_db": None, "gains": {"LNA": 3}}, "no gain stage 'LNA'; it has TUNER"),
        ("radio", {"antenna": "TX"}, "no antenna 'TX'; it has RX, AUX"),
    ],
)
def test_a_refused_setting_is_named(tmp_path, table, change, words):
    settings = air.write_air(tmp_path, 1)
    site = Site.model_validate(settings | {table: settings[table] | change})
    with pytest.raises(SemsenseError, match=words):
        semsense.run(semsense.site_flowgraph(site, semsense.fusion(site)))


def test_live_and_a_replay_of_its_recording_agree(tmp_path, spawn):
    settings = air.write_air(tmp_path, 3)
    for receiver in settings["receiver"]:
        receiver["source"] += ",utc=0"
    site, out = write_site(tmp_path, settings), tmp_path / "live.jsonl"
    assert "FAIL" not in support.semsense("doctor", site, "rx1").stdout
    process = spawn(*SEMSENSE, "run", site, "--out", out)
    wait_for(lambda: sum(map(heard_by(3), read_so_far(out))) > 2 * air.HOPS)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    live = {line["interval"] % air.HOPS: line for line in read_so_far(out) if heard_by(3)(line)}

    support.semsense("record", site, tmp_path / "take", "--seconds", 1)
    replayed = list(
        filter(heard_by(3), json_lines(support.semsense("run", tmp_path / "take/site.toml").stdout))
    )
    assert len(replayed) >= 6
    for line in replayed:
        ours, theirs = (
            [(e["x_m"], e["y_m"], e["freq_hz"]) for e in x["emitters"]]
            for x in (line, live[line["interval"] % air.HOPS])
        )
        assert len(ours) == 1
        np.testing.assert_allclose(ours, theirs, atol=60)


def test_a_recorded_site_keeps_its_licence_list_and_its_own_policy(tmp_path):
    settings = air.write_air(tmp_path, 1) | {"licences": "list.csv"}
    settings["access"] = {"channels": 4, "width_hz": 25e3, "policy": "mine"}
    (tmp_path / "list.csv").write_text("name,frequency MHz\ntaxis,446.1\n")
    shutil.copytree(SHIPPED / "tacan", tmp_path / "mine")
    support.semsense("record", write_site(tmp_path, settings), tmp_path / "take", "--seconds", 0.3)
    recorded = Site.load(tmp_path / "take/site.toml")
    assert [station.name for station in stations_of(recorded)] == ["taxis"]
    assert recorded.path(recorded.access.policy) == tmp_path / "mine"


def test_hosts_with_keys_come_and_go_and_a_wrong_clock_is_shut_out(tmp_path, spawn):
    settings = air.write_air(tmp_path, 4) | {
        "link": {"address": support.free_address(), "keys": "keys"}
    }
    settings["receiver"][1]["datagrams"] = True
    settings["receiver"][2]["source"] += ",utc=0"  # its host is 3 s off, and its radio knows better
    site, out = write_site(tmp_path, settings), tmp_path / "out.jsonl"
    assert "semsense keys" in support.semsense("fuse", site, code=1).stderr
    support.semsense("keys", site)
    for name, offset_s in (("rx1", 0), ("rx2", 0), ("rx3", 3), ("rx4", -0.3)):
        spawn(*support.with_clock(offset_s), "receive", site, name)

    def hear(names):
        first = len(read_so_far(out))
        wait_for(lambda: sum(line["receivers"] == names for line in read_so_far(out)[first:]) > 12)

    node = spawn(*SEMSENSE, "fuse", site, "--out", out)
    hear(["rx1", "rx2", "rx3"])
    wait_for(
        lambda: any(x.get("health", {}).get("rx4", {}).get("clock_off") for x in read_so_far(out))
    )
    node.kill()
    assert "clock of receiver 'rx4' is 0." in node.communicate()[1]
    spawn(*SEMSENSE, "fuse", site, "--out", out, "--append")
    hear(["rx1", "rx2", "rx3"])
    support.semsense("keys", site, "--revoke", "rx1", "--revoke", "rx2")
    hear(["rx3"])
    lines = read_so_far(out)
    assert not air.mistimed(lines) and not any("rx4" in line["receivers"] for line in lines)
