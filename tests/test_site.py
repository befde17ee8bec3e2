import re
import shutil

import numpy as np
import pytest

import support
from semsense.cli import main
from semsense.errors import SemsenseError
from semsense.inputs import lat_lons, lay_out, open_model
from semsense.models import SHIPPED, Network
from semsense.receiver.encoder import LatentEncoder
from semsense.site import Site

ONE = '[[receiver]]\nname = "a"\nx_m = 0\ny_m = 0\n'
PLACED = '[[receiver]]\nname = "a"\nlat = 40.76\nlon = -111.84\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("intervals = 1\n" + ONE, "unknown key 'intervals'"),
        (ONE.replace("y_m", "ym"), r"unknown key 'receiver\[1\].ym'"),
        ("[band]\nsample_rate = -1\n" + ONE, "band.sample_rate"),
        ("[area]\nx_m = [5, 0]\ny_m = [0, 5]\n" + ONE, "lower limit comes first"),
        (ONE.replace("= 0\n", "= nan\n", 1), "x_m"),
        (ONE + ONE, "two receivers are named 'a'"),
        (ONE + ONE.replace('"a"', '"b"').replace("= 0", "= 0.01"), "not degrees"),
        ('mode = "live"\n' + ONE + 'source = "a.cu8"', "cannot be live"),
        ("", "missing key 'receiver'"),
        ("model = \n", "line 1"),
        ("format = 2\n" + ONE, "format"),
        (
            PLACED.replace("40.76", "-111.84", 1).replace("lon = -111.84", "lon = 40.76"),
            "look swapped",
        ),
        (PLACED + PLACED.replace('"a"', '"b"').replace("-111", "111"), "km from the site"),
        (PLACED + ONE.replace('"a"', '"b"'), "mixes metres and degrees"),
        (ONE.replace("y_m", "lon"), "give x_m and y_m, or lat and lon"),
        (ONE + 'source = "soapy:serial=1"', "name the radio's driver"),
        (ONE + 'source = "synthetic:sed=1"', "unknown key 'sed'"),
        ("[band]\nwatch = [[2e6, 1e6]]\n" + ONE, r"\[low, high\]"),
        ('[link]\naddress = "localhost"\n' + ONE, "tcp://HOST:PORT"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(SemsenseError, match=words):
        Site.load(tmp_path / "site.toml")


def test_a_file_from_windows_loads_with_safe_defaults(tmp_path):
    (tmp_path / "site.toml").write_bytes(b"\xef\xbb\xbf" + ONE.replace("\n", "\r\n").encode())
    site = Site.load(tmp_path / "site.toml")
    assert site.live and lay_out(site).bounds_m == ((-250, 250), (-250, 250))
    assert site.link.address.startswith("tcp://127.0.0.1:")


def test_a_model_folder_is_relative_to_the_site_and_checked_by_hash(tmp_path):
    shutil.copytree(SHIPPED / "compact", tmp_path / "mine")
    site = Site.load(support.write_site(tmp_path, support.settings(model="mine")))
    assert open_model(site).digest == open_model(support.site()).digest
    (tmp_path / "mine/encoder.onnx").write_bytes(b"other")
    with pytest.raises(SemsenseError, match="does not match the hash"):
        LatentEncoder(open_model(site))
    with pytest.raises(SemsenseError, match="no model 'compct': give compact"):
        open_model(support.site(model="compct"))


def test_degrees_become_metres_from_the_file_or_from_sigmf(tmp_path):
    place = {"type": "Point", "coordinates": [-111.84, 40.769, 1400]}
    support.write_sigmf(tmp_path / "b", np.ones(9, np.complex64), geolocation=place)
    (tmp_path / "site.toml").write_text(
        PLACED + '[[receiver]]\nname = "b"\nsource = "b.sigmf-meta"'
    )
    layout = lay_out(Site.load(tmp_path / "site.toml"))
    np.testing.assert_allclose(layout.positions_m, [(0, 0), (0, 999.4)], atol=0.2)
    assert layout.origin.degrees(*layout.positions_m[1]) == {"lat": 40.769, "lon": -111.84}


@pytest.mark.parametrize(
    "path", sorted(support.ROOT.glob("hardware/sites/*.toml")), ids=lambda p: p.stem
)
def test_the_example_sites_keep_watched_channels_off_dc(path):
    site = Site.load(path)
    watch, _ = site.band.channels(site.band.sample_rate, site.band.center_hz)
    assert (np.abs(watch) > 0.019).all()
    assert all(site.radio_of(name).total_gain_db is not None for name in site.names)


@pytest.mark.parametrize("radio", [[], ["--radio", "hackrf"]])
def test_init_writes_a_site_whose_comments_work_too(tmp_path, radio):
    path = tmp_path / "site.toml"
    assert main(["init", str(path), *radio]) == 0
    assert Site.load(path).live
    assert main(["init", str(path)]) == 1
    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text()))
    assert Site.load(path).band.watch


def test_a_provider_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setenv("SEMSENSE_PROVIDER", "Abacus")
    with pytest.raises(SemsenseError, match=r"Abacus.*CPUExecutionProvider"):
        Network((SHIPPED / "compact/encoder.onnx").read_bytes())


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_numbers_may_be_typed_with_their_units(tmp_path, encoding):
    text = """interval_s = "100 ms"
[band]
center_hz = "446 MHz"
sample_rate = "2,4 MS/s"
watch = ["446.25 MHz", "446 300 kHz", ["446.4M", 446.5e6]]
ignore = "445.0-445.2 MHz"
[radio]
gain_db = "30 dB"
[access]
channels = ["446.1MHz"]
width_hz = "12,500 Hz"
[[receiver]]
name = "Süd"
lat = "33°52.5'S"
lon = "70.625 W"
"""
    (tmp_path / "site.toml").write_bytes(text.encode(encoding))
    site = Site.load(tmp_path / "site.toml")
    assert site.band.model_dump(exclude_defaults=True) == {
        "center_hz": 446e6,
        "sample_rate": 2.4e6,
        "watch": [446.25e6, 446.3e6, (446.4e6, 446.5e6)],
        "ignore": [(445e6, 445.2e6)],
    }
    assert (site.interval_s, site.radio.gain_db, site.names) == (0.1, 30, ["Süd"])
    assert (site.access.channels, site.access.width_hz) == ([446.1e6], 12_500)
    assert lat_lons(site) == {0: (-33.875, -70.625)}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            'center_hz = "446,250 MHz"',
            "'band.center_hz': is the comma in '446,250 MHz' a decimal mark? Use a point",
        ),
        (
            'watch = ["channel 8"]',
            "'band.watch': 'channel 8' is not a number such as 446.25e6 or 446.25 MHz",
        ),
        ("watch = [{}]", "'band.watch[1]': Input should be a valid number"),
        ("sample_rate = true", "'band.sample_rate': it takes a number, not true or false"),
    ],
)
def test_a_bad_number_is_named_without_a_validators_internals(tmp_path, line, message):
    (path := tmp_path / "site.toml").write_text(f"[band]\n{line}\n{ONE}")
    with pytest.raises(SemsenseError) as raised:
        Site.load(path)
    assert str(raised.value) == f"{path}: {message}"
