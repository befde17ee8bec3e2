"""The rig on which `semsense bench` times a live receiver: what it runs, and what that loads."""

import json
import re
from pathlib import Path

import tomlkit

from semsense import bench
from semsense.bench import hackrf, live, rtlsdr
from semsense.bench.live import rig
from semsense.cli import main
from semsense.inputs import open_model
from semsense.report import frame
from semsense.site import Site


def test_the_readmes_benchmarks_time_the_default_model_live(monkeypatch, capsys):
    """In one short round at a low rate, and with no claim on the times."""
    sites, models, started, decode = [], set(), live.running, frame.decode

    def running(*arguments, **options):
        if arguments[0] == "receive":
            sites.append(tomlkit.loads(arguments[1].read_text()).unwrap())
        return started(*arguments, **options)

    def decoded(data):
        models.add((own := decode(data)).model)
        return own

    monkeypatch.setattr(live, "running", running)
    monkeypatch.setattr(frame, "decode", decoded)
    monkeypatch.setattr(live, "_LEAST_REPORTED", 0)
    monkeypatch.setattr(bench, "pin", lambda: None)
    for module in (rtlsdr, hackrf):
        monkeypatch.setattr(module, "LIVE_ROUNDS", 1)
        monkeypatch.setattr(module, "_RATE", 2e6)
    assert main(["bench", "rtlsdr", "hackrf", "--scale", "0.25", "--json"]) == 0
    assert [row["baseline"] for row in json.loads(capsys.readouterr().out)] == [live.STOCK] * 4
    for site, driver in zip(sites, ("rtlsdr", "hackrf"), strict=True):
        assert set(site) == {"band", "receiver", "link"} and set(site["link"]) == {"address"}
        assert site["receiver"][0]["source"] == f"soapy:driver={driver}"
        assert models == {frame.model_tag(open_model(Site.model_validate(site)).digest)}


def test_a_receiver_reports_without_numba(tmp_path):
    with (
        rig("rtlsdr", 250e3, 0.2) as radio,
        radio.receiving(NUMBA_CACHE_DIR=str(tmp_path)) as process,
    ):
        libraries = Path(f"/proc/{process.pid}/maps").read_text()
    assert "librtlsdrSupport" in libraries and "/onnxruntime/" in libraries
    assert "/numba/" not in libraries
    # pyFFTW itself imports scipy.fft, and with it scipy.special.
    assert set(re.findall(r"/scipy/([a-z]\w*)/", libraries)) <= {"fft", "fftpack", "special"}
    assert not list(tmp_path.iterdir())
