"""Which track gets a station's name, and licence lists."""

import numpy as np
import pytest
from matplotlib.path import Path

import support
from history import made
from history.made import CHANNEL_HZ, keep, over
from semsense import history as api
from semsense.errors import SemsenseError
from semsense.fusion.fuser import Fuser
from semsense.inputs.stations import read_licences
from semsense.locating.locator import Readings, locate
from semsense.locating.prior import Prior
from semsense.locating.region import likely_region
from semsense.simulate.demo_town import RECEIVERS

UNPLACED = {"name": "A", "freq_hz": CHANNEL_HZ}
PLACED = UNPLACED | {"x_m": 300, "y_m": 300}
FAR, PATTERN = (1500, 1500), (30.0, 20.0, 10.0, 25.0)
VAGUE = {"radius_m": 3000, "snr_db": (20.0, 27.0, 30.0, 27.0)}
CLOSE = {"snr_db": (42.0, 27.0, 21.0, 27.0)}


@pytest.mark.parametrize(
    ("stations", "overs", "names"),
    [
        ([PLACED], [{"at": FAR}, {}], [None, "A"]),
        ([PLACED], [{}, {"at": (350, 300)}], ["A", None]),
        ([PLACED], [VAGUE], ["A"]),
        ([PLACED], [VAGUE, CLOSE, VAGUE | {"track": 1}], [None, "A"]),
        (
            [PLACED],
            [{"at": (850, 850), "radius_m": 3000, "snr_db": (5.0, 20.0, 60.0, 20.0)}],
            [None],
        ),
        ([UNPLACED], [{}, {}], ["A", None]),
        ([UNPLACED], [{"snr_db": PATTERN}, {"snr_db": (28.0, 18.5, 7.5, 23.0)}], ["A", "A"]),
        ([UNPLACED], [{"snr_db": PATTERN}, {"snr_db": (30.0, 20.0, 10.0, None)}], ["A", None]),
        ([UNPLACED], [{"freq_hz": CHANNEL_HZ + 12.5e3}, {"width_hz": 1e6}], [None, None]),
        ([PLACED | {"bandwidth_hz": 12.5e3}], [{"width_hz": 60e3}, {}], [None, "A"]),
        ([PLACED | {"range_m": 500}], [{}, {"at": (700, 600)}, {"at": FAR}], ["A", "A", None]),
        (
            [PLACED, UNPLACED | {"name": "B", "x_m": 1500, "y_m": 1400}],
            [{"at": FAR}, {}],
            ["B", "A"],
        ),
        ([UNPLACED, {"name": "B", "freq_hz": CHANNEL_HZ - 6250}], [{}], ["A"]),
    ],
)
def test_naming(stations, overs, names):
    site = made.site(station=stations)
    namer = Fuser(site).namer
    played = [
        over(**{"track": k + 1, "start_s": k, "end_s": k + 0.5} | o) for k, o in enumerate(overs)
    ]
    *_, last = map(namer.name, made.results(site, played, len(overs)))
    assert [track.station for track in last.tracks] == names


def test_a_stranger_that_speaks_first_after_a_restart_gets_no_name(path):
    site = made.site(station=[UNPLACED])
    keep(path, site, [over(1, 0, 1)], 2)
    history = keep(path, site, [over(2, 5, 6), over(1, 7, 8)], 9, since_s=5)
    assert [own.station for own in history.transmissions()] == ["A", None, "A"]


def test_an_operator_takes_a_name_back(path):
    site = made.site(station=[UNPLACED])
    keep(path, site, [over(1, 0, 1)], 2)
    api.name(path, 1, "")
    history = keep(path, site, [over(1, 5, 6), over(2, 7, 8)], 9, since_s=5)
    assert [own.station for own in history.transmissions()] == [None, None, "A"]


def test_a_licence_list_names_tracks(tmp_path, path):
    rows = "Licensee,Frequency (MHz),Lat,Lon\nfar,450.1,10,10\nA,450.1,51.5027,0.0043\nB,145.6,,\n"
    (tmp_path / "list.csv").write_text(rows)
    site = made.Site.load(support.write_site(tmp_path, made.settings(licences="list.csv")))
    history = keep(path, site, [over(1, 0, 1, at=FAR), over(2, 2, 3)], 4)
    assert [own.station for own in history.transmissions()] == [None, "A"]


@pytest.mark.parametrize(
    "text",
    [
        "name,freq_hz,lat,lon\nTaxi é,446006250,51.5,-0.25\n",
        "\ufeffList\r\n\r\nCall sign;Frequency (MHz);Latitude;Longitude\r\nTaxi é;446,00625;51,5;-0,25\r\n",
        "station\tfreq kHz\tlat\tN/S\tlon\tE/W\nTaxi é\t446006.25\t51.5\tN\t0.25\tW\nTotal: 1 licence\n",
        "Name,Tx Frequency,Rx Frequency,Lat,Longitude (°W)\nTaxi é,446.00625,1,51°30'N,0.25\n",
        "name,frequency,lat,lon\nTaxi é,446.00625 MHz,51.5,0.25 W\n",
    ],
)
def test_licence_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    (own,) = read_licences(tmp_path / "a.csv")
    assert (own.name, own.freq_hz, own.lat, own.lon) == ("Taxi é", 446006250, 51.5, -0.25)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,freq\nA,446006\n", "line 2: what unit"),
        ("name,freq,lat,lon\nA,446.1,51.5,\n", "line 2: give"),
        ("name,freq,coordinates\nA,446.1,51.5 0.2\n", "two columns, lat and lon"),
        ("name,channel\nA,4\n", "header needs"),
        ("name,freq\n", "no station"),
    ],
)
def test_a_bad_licence_list_is_refused(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(SemsenseError, match=cause):
        read_licences(tmp_path / "a.csv")


def test_regions_hold_nine_in_ten_and_are_smaller_than_circles():
    rng, prior = np.random.default_rng(0), Prior((0, 2000), (0, 2000), 3.0, 6.0, (-60, 80))
    held, shares = [], []
    for place in rng.uniform(0, 2000, (150, 2)):
        snr_db = 20 - 30 * np.log10(np.linalg.norm(RECEIVERS - place, axis=1) / 1e3)
        readings = Readings(snr_db + rng.normal(0, 6, (1, 8)), *np.full((2, 1, 8), 0.5))
        rings = [np.array(r) for p in likely_region(prior, RECEIVERS, readings.rows(0)) for r in p]
        held.append(sum(Path(ring).contains_point(place) for ring in rings) % 2)
        area = sum(r[:-1, 0] @ r[1:, 1] - r[1:, 0] @ r[:-1, 1] for r in rings) / 2
        shares.append(area / np.pi / locate(prior, RECEIVERS, readings).radius_m[0] ** 2)
    assert 0.84 < np.mean(held) < 0.98
    assert 0 < np.median(shares) < 0.9


def test_a_stranger_that_spoke_first_loses_the_name_in_the_history_too(path):
    site = made.site(station=[PLACED])
    assert keep(path, site, [over(1, 0, 1, **VAGUE)], 2).stations() == ["A"]
    history = keep(path, site, [over(2, 5, 6, **CLOSE)], 7, since_s=5)
    assert [own.station for own in history.transmissions()] == [None, "A"]
