"""Helpers that several test files share."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tomlkit

from semsense.bench import stand_ins
from semsense.cli import main
from semsense.recordings import open_recording
from semsense.report.keys import make_keys
from semsense.scan.scanner import scan
from semsense.simulate.site import reference_site
from semsense.site import Site

ROOT = Path(__file__).parents[1]
SQUARE = np.array([(150.0, 150.0), (850.0, 150.0), (850.0, 850.0), (150.0, 850.0)])
SEMSENSE = [sys.executable, "-m", "semsense"]


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public data set is not beside the checkout: {name}")
    return path


def run(*command, cwd=None):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, cwd=cwd
    )


def semsense(*args, code=0, cwd=None):
    done = run(*SEMSENSE, *args, cwd=cwd)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def settings(source="synthetic:seed=3,intervals=12", positions=SQUARE, **changes):
    return reference_site(positions, source) | changes


def site(*args, **changes):
    return Site.model_validate(settings(*args, **changes))


def write_site(folder, values, name="site.toml"):
    (folder / name).write_text(tomlkit.dumps(values))
    return folder / name


def keyed_site(path):
    """The site in this file, with its keys made."""
    site = Site.load(path)
    make_keys(site.keys_folder, site.names)
    return site


def write_gpx(path, origin, places_m):
    """A track with a point each second from 2027-01-15T08:00Z."""
    points = "".join(
        '<trkpt lat="{lat}" lon="{lon}"><time>2027-01-15T08:00:{:02}Z</time></trkpt>'.format(
            second, **origin.degrees(*place)
        )
        for second, place in enumerate(places_m)
    )
    path.write_text(f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>')


def scanned(folder, iq, rate=2.4e6):
    iq.astype(np.complex64).tofile(folder / "a.cf32")
    return scan(open_recording(folder / "a.cf32", sample_rate=rate))


def write_sigmf(stem, data, datatype="cf32_le", rate=40e6, captures=None, **more):
    stem.with_suffix(".sigmf-data").write_bytes(data if isinstance(data, bytes) else data.tobytes())
    core = {"datatype": datatype, "sample_rate": rate, "version": "1.2.0", **more}
    captures = captures or [{"sample_start": 0, "frequency": 915e6}]
    meta = {
        "global": {f"core:{key}": value for key, value in core.items() if value is not None},
        "captures": [{f"core:{key}": value for key, value in c.items()} for c in captures],
        "annotations": [],
    }
    stem.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    return stem.with_suffix(".sigmf-meta")


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def build_radios(folder):
    """Builds the test driver and the vendor libraries' stand-ins, and gives the environment for them."""
    (folder / "modules").mkdir()
    driver = stand_ins.SOURCES / "radio.cpp", "-lSoapySDR", "-o", folder / "modules/libsemtest.so"
    subprocess.run([*stand_ins.COMPILER, *driver], check=True)
    for vendor in ("rtlsdr", "hackrf"):
        stand_ins.build(vendor, folder)
    return {"SOAPY_SDR_PLUGIN_PATH": str(folder / "modules"), "LD_LIBRARY_PATH": str(folder)}


def with_clock(offset_s):
    """The command, on a host whose clock is off by this much."""
    code = f"import time; real = time.time; time.time = lambda: real() + {offset_s}"
    return [
        sys.executable,
        "-c",
        f"{code}; from semsense.cli import main; raise SystemExit(main())",
    ]


def read_so_far(path):
    """The whole lines of an output file that is still being written."""
    return json_lines(path.read_text().rpartition("\n")[0]) if path.exists() else []


def wait_for(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "timed out"
        time.sleep(0.02)


def strict_json(value):
    """Raises for NaN or infinity, which are not JSON."""
    return json.dumps(value, allow_nan=False)


def located(capsys, tables, *options):
    """The score that `locate` prints for a table of readings and one of the truth, by true count."""
    capsys.readouterr()
    assert main(list(map(str, ["locate", tables[0], "--truth", tables[1], *options]))) == 0
    rows = [
        [cell.strip() for cell in row.split("|")[1:-1]]
        for row in capsys.readouterr().out.splitlines()[2:]
    ]
    return {row[0]: [float(cell or "nan") for cell in row[2:]] for row in rows}
