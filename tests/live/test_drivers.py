"""SoapySDR's real RTL-SDR and HackRF modules, over stand-ins for their vendors' libraries."""

import json
import os
import shutil
import signal
import time
from datetime import datetime

import numpy as np
import pytest
from gnuradio import blocks, gr, semsense

import support
from live import air
from live.running import Running, heard_by
from semsense.errors import SemsenseError
from semsense.site import Site
from support import SEMSENSE, wait_for, write_site

pytestmark = pytest.mark.usefixtures("bus")
TRIES = 3  # a busy host can spoil a run, but a fault of ours spoils every one


def one_dongle(folder, source="soapy:driver=rtlsdr", **tables):
    settings = air.write_air(folder, 1, "rtlsdr") | tables
    settings["receiver"][0]["source"] = source
    return write_site(folder, settings)


def doctor(site, *names):
    return support.run(*air.FIRST, *SEMSENSE, "doctor", site, *names)


@pytest.mark.parametrize(("driver", "rate"), air.RADIOS)
def test_every_interval_comes_through(bus, driver, rate):
    site, runs = write_site(bus, air.write_air(bus, 1, driver, rate)), []
    while not any(run.delivered >= 0.99 * run.intervals for run in runs):
        assert len(runs) < TRIES, runs
        runs.append(air.delivery(site, 3))
    assert runs[-1].intervals == 30 and not runs[-1].cautions


@pytest.mark.parametrize(
    ("driver", "rate"), [("rtlsdr", 250e3), ("rtlsdr", 2.4e6), ("hackrf", 2e6)]
)
def test_record_gives_one_unbroken_capture_on_time(bus, driver, rate):
    site = write_site(bus, air.write_air(bus, 1, driver, rate))
    for _ in range(TRIES):
        command = "record", site, bus / "take", "--seconds", 2, "--overwrite"
        assert support.run(*air.FIRST, *SEMSENSE, *command).returncode == 0
        captures = json.loads((bus / "take/rx1.sigmf-meta").read_text())["captures"]
        if len(captures) == 1:
            break
    assert len(captures) == 1
    iq = np.fromfile(bus / "take/rx1.sigmf-data", np.complex64)
    # The air repeats, so a sample that is missing or doubled would show.
    period = round(air.HOPS * air.INTERVAL_S * rate)
    assert len(iq) == 2 * rate and np.array_equal(iq[period:], iq[:-period])
    start_s = datetime.fromisoformat(captures[0]["core:datetime"][:-1] + "+00:00").timestamp()
    assert abs(air.timing_error_s(iq[-period:], start_s + 2 - period / rate, rate)) < 0.015


def test_a_crystal_that_drifts_does_not_break_the_capture(bus):
    site = one_dongle(bus)
    air.plug(bus, "rx1", "00000001", drift_ppm=2000)  # as 50 ppm would in two minutes
    for _ in range(TRIES):
        support.run(
            *air.FIRST, *SEMSENSE, "record", site, bus / "take", "--seconds", 3, "--overwrite"
        )
        if len(json.loads((bus / "take/rx1.sigmf-meta").read_text())["captures"]) == 1:
            return
    pytest.fail("it was always in pieces")


def test_unreported_losses_and_unplugging_are_named_and_never_mix_times(bus, caplog):
    with Running(Site.model_validate(air.write_air(bus, 2, "rtlsdr"))) as run:
        run.hear(5, heard_by(2))
        before = run.flowgraph.sources[0].vitals.overflows
        (bus / "rx1.faults").write_text("drop")
        wait_for(lambda: (run.health("rx1").get("overflows") or 0) > before)
        run.hear(10, heard_by(2))
        (bus / "rx1.faults").write_text("vanish")
        wait_for(lambda: "no such radio is attached" in caplog.text)
        (bus / "rx1.faults").write_text("")
        wait_for(lambda: run.health("rx1")["reopened"])
        run.hear(5, heard_by(2))
    assert "receiver 'rx1': its radio has lost samples" in caplog.text
    assert not air.mistimed(run.lines)
    assert np.mean([bool(line["emitters"]) for line in run.lines if line["receivers"]]) > 0.8


def test_doctor_measures_the_share_and_blames_a_radio_that_loses_samples(bus, spawn):
    site = one_dongle(bus)
    assert any(
        "ok    receiver 'rx1': 100% of 50 intervals came through" in doctor(site).stdout
        for _ in range(TRIES)
    )
    process = spawn(*SEMSENSE, "doctor", site)
    while process.poll() is None:
        (bus / "rx1.faults").write_text("drop")
        time.sleep(1.5)
    said = process.stdout.read()
    assert process.returncode == 1 and "FAIL  receiver 'rx1': " in said
    assert "-> the radio lost samples" in said and "no time" not in said


def test_a_hackrf_gets_its_amplifier(bus):
    settings = air.write_air(bus, 1, "hackrf", 2e6)
    settings["radio"] = {"gains": {"LNA": 16, "VGA": 20, "AMP": 14}}
    flowgraph, source = gr.top_block(), semsense.radio_source(Site.model_validate(settings), "rx1")
    flowgraph.connect(source, blocks.null_sink(gr.sizeof_gr_complex))
    flowgraph.start()
    try:
        wait_for(lambda: source.played)
        assert (bus / "rx1.amp").read_text() == "on"
    finally:
        flowgraph.stop()
        flowgraph.wait()


def test_a_blog_v4_is_refused_only_on_a_library_that_would_mistune_it(bus, monkeypatch):
    site = one_dongle(bus)
    air.plug(bus, "rx1", "00000001", product="Blog V4")
    said = support.semsense("receive", site, "rx1", code=1).stderr
    assert "receiver 'rx1': the radio is an RTL-SDR Blog V4" in said and "librtlsdr 2.0" in said
    newer = shutil.copytree(os.environ["LD_LIBRARY_PATH"], bus / "newer")
    with next(newer.glob("librtlsdr*")).open("ab") as library:
        library.write(b"RTL-SDR Blog V4 Detected\n")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(newer))
    support.semsense("record", site, bus / "take", "--seconds", 0.2)


@pytest.mark.parametrize("second", ["", ",serial=00000001"])
def test_one_dongle_is_never_recorded_as_two(bus, second):
    settings = air.write_air(bus, 2, "rtlsdr")
    air.plug(bus, "rx2", "00000001")
    for receiver, more in zip(settings["receiver"], ("", second), strict=True):
        receiver["source"] = f"soapy:driver=rtlsdr{more}"
    said = support.semsense("record", write_site(bus, settings), bus / "take", code=1).stderr
    error = said.splitlines()[-1]
    assert all(words in error for words in ("'rx1'", "'rx2'", "the same radio", "rtl_eeprom -s"))
    assert not list(bus.glob("take/*.sigmf-data"))


def test_receivers_with_one_source_cannot_run_on_one_host(bus):
    settings = air.write_air(bus, 2, "rtlsdr")
    settings["receiver"][1]["source"] = "soapy:serial=00000001, driver=rtlsdr"
    assert "the same radio" in support.semsense("run", write_site(bus, settings), code=1).stderr


@pytest.mark.parametrize(
    ("source", "serial", "words"),
    [
        (",serial=01", "00000002", "write a serial in full, from 00000001, 00000002"),
        ("", "00000001", "2 dongles have the serial 00000001"),
        ("", "00000002", "add a serial, from 00000001, 00000002"),
    ],
)
def test_a_serial_that_is_wrong_or_does_not_choose_is_named(bus, spawn, source, serial, words):
    site = one_dongle(bus, f"soapy:driver=rtlsdr{source}")
    air.plug(bus, "spare", serial)
    process = spawn(*SEMSENSE, "record", site, bus / "take", "--seconds", 1)
    assert any(words in line and "receiver 'rx1'" in line for line in process.stderr)


def test_a_dongle_in_use_is_not_called_absent(bus, spawn):
    site = one_dongle(bus)
    owner = spawn(*SEMSENSE, "record", site, bus / "take", "--seconds", 100)
    wait_for((bus / "take/rx1.sigmf-meta").exists)
    assert "another program or receiver has it open" in doctor(site).stdout
    owner.send_signal(signal.SIGTERM)
    assert owner.wait(60) == 130


def test_a_missing_module_is_not_called_a_missing_radio(bus):
    site = one_dongle(bus)
    (bus / "rx1.rtlsdr").unlink()
    said = doctor(site).stdout
    assert (
        "FAIL  receiver 'rx1': no such radio is attached" in said
        and "apt install soapy" not in said
    )

    code = (
        "import sys, SoapySDR; from semsense.cli import main; SoapySDR.loadModules();"
        "[SoapySDR.unloadModule(m) for m in SoapySDR.listModules()]; sys.exit(main())"
    )
    done = support.run(SEMSENSE[0], "-c", code, "receive", site, "rx1")
    assert done.returncode == 1 and "no such radio" not in done.stderr
    assert "'rtlsdr' is not installed; sudo apt install soapysdr-module-rtlsdr" in done.stderr


def test_a_misspelt_driver_is_named(bus):
    site = Site.load(one_dongle(bus, "soapy:driver=rtl_sdr", radio={"gain_db": 20}))
    with pytest.raises(SemsenseError, match=r"'rtl_sdr' is not installed.*profiles for rtlsdr"):
        semsense.run(semsense.site_flowgraph(site, semsense.fusion(site)))


@pytest.mark.parametrize(("driver", "zero", "step"), [("rtlsdr", 127.4, 128), ("hackrf", 0, 127)])
def test_bytes_become_the_floats_that_the_driver_would_give(bus, driver, zero, step):
    site = Site.model_validate(air.write_air(bus, 1, driver, 2e6))
    np.full(1000, 0.5 - 0.25j, np.complex64).tofile(bus / "rx1.cf32")
    flowgraph, sink = gr.top_block(), blocks.vector_sink_c()
    source, head = semsense.radio_source(site, "rx1"), blocks.head(gr.sizeof_gr_complex, 100)
    flowgraph.connect(source, head, sink)
    semsense.run(flowgraph)
    i, q = (np.rint(np.array([64, -32]) + zero) - zero) / step
    np.testing.assert_allclose(sink.data(), np.full(100, i + 1j * q), atol=1e-6)
