"""Places, times and encodings, as loggers and spreadsheets save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semsense.cli import main
from semsense.errors import SemsenseError
from semsense.geo import Origin
from semsense.locating.calibration import Calibration
from semsense.survey.fitting import Survey
from semsense.survey.tables import read_powers, read_transmitters, without_false_silence
from semsense.survey.walk import read_walk
from semsense.units import degrees
from support import shared

SANTIAGO, LONDON = Origin(lat=-33.875, lon=-70.625), Origin(lat=51.47, lon=0)
EIGHT_S = 1_800_000_000  # 2027-01-15T08:00:00Z


def place(tmp_path, headings, cells):
    (tmp_path / "a").write_text(f"sample;receiver;{headings};rssi\n1;n;{cells};-70\n")
    table = read_powers(tmp_path / "a")
    return tuple(table.origin.degrees(*table.receivers_m[0, 0]).values())


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("latitude;N/S;longitude;E/W", "33.875;S;70.625;W"),
        ("lat;lon;GPSLatitudeRef;GPSLongitudeRef", "33,875;70,625;s;w"),
        ("lat;;lon;", "33.875;South;70.625;West"),
        ("NS;lat;EW;lon", "S;-33.875;W;-70.625"),
        ("lat;lon;hemisphere", "33.875;70.625;SW"),
        ("lat;lat_dir;lon;lon_dir", "3352.5000;S;07037.5000;W"),
        ("Latitude (°S);Longitude (deg W)", "33.875;70.625"),
        ("lat_n;lon_e;heading", "-33.875;-70.625;E"),
        ("lat;lon", "33.875S;W 70.625"),
        ("lat;lon", "33°52'30\"S;70° 37′ 30″ W"),  # noqa: RUF001
        ("lat;lon", "S33 52.5;W070°37,5'"),
        ("lat;lon", "-33:52:30;−70:37:30"),
        ("lat;lon", "33d52m30s S;70-37-30W"),
        ("lat;lon", "3352.50S;07037.50W"),
    ],
)
def test_south_and_west_however_they_are_written(tmp_path, headings, cells):
    assert place(tmp_path, headings, cells) == pytest.approx((-33.875, -70.625), abs=1e-5)


@pytest.mark.parametrize(
    ("headings", "cells", "words"),
    [
        ("lat;lon", "70.625W;33.875S", "swapped"),
        ("lat;N/S;lon;E/W", "-33.875;N;70.625;W", "disagree"),
        ("lat;N/S;lon;E/W", "33.875;S;70.625;O", "not a hemisphere"),
        ("lat;N/S;lon;E/W", "33.875N;S;70.625;W", "another hemisphere"),
        ("lat;lon;note;side", "33.875;70.625;x;S", "is column 'side' the hemisphere"),
        ("site;lat;lon", "south;33.875;70.625", "is column 'site' the hemisphere"),
        ("lat;lon", "33°72'S;70°W", "minutes"),
    ],
)
def test_an_unclear_place_is_refused(tmp_path, headings, cells, words):
    with pytest.raises(SemsenseError, match=words):
        place(tmp_path, headings, cells)


@given(st.integers(0, 179), st.integers(0, 59), st.integers(0, 599), st.booleans())
def test_minutes_and_seconds_keep_their_sign(whole, minutes, tenths, west):
    value = (whole + minutes / 60 + tenths / 36_000) * (-1 if west else 1)
    angle = f"{whole}°{minutes}'{tenths / 10}\""
    for text in (angle + "EW"[west], "+-"[west] + angle):
        assert degrees(text, "lon") == pytest.approx(value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_names_survive_their_encoding(tmp_path, encoding):
    text = "sample\treceiver\tlat\tlon\trssi\r\n1\tSchöneberg\t51°30'N\t0°6'W\t-70\r\n"
    (tmp_path / "a").write_bytes(text.encode(encoding))
    table = read_powers(tmp_path / "a")
    assert (table.receivers, table.origin) == (["Schöneberg"], Origin(lat=51.5, lon=-0.1))


@pytest.mark.parametrize("name", ["degrees-minutes.csv", "excel-1252.csv", "excel-utf16.txt"])
def test_the_slips_read_as_the_plain_table(name):
    plain, table = (read_powers(shared(f"slips/{n}"), LONDON) for n in ("readings.csv", name))
    order = np.argsort([receiver.replace("Schöneberg", "school") for receiver in table.receivers])
    np.testing.assert_equal(table.power_db[:, order], plain.power_db)
    np.testing.assert_allclose(table.receivers_m[:, order], plain.receivers_m, atol=2)


def test_a_row_of_units_and_a_respelt_accent_change_nothing(tmp_path):
    rows = "sample,rx,x,y,rssi", ",,m,m,[dBm]", "1,S\u00fcd,0,0,-70", "2,Su\u0308d,0,0,-71"
    (tmp_path / "a").write_text("\n".join(rows), encoding="utf-8")
    assert read_powers(tmp_path / "a").power_db.tolist() == [[-70], [-71]]


def test_the_slip_with_hemisphere_columns():
    table = read_powers(shared("slips/hemisphere-columns.csv"), SANTIAGO)
    north = SANTIAGO.degrees(*table.receivers_m[0, table.receivers.index("north")])
    assert north == {"lat": -33.872696, "lon": -70.603598}


def first_time_s(tmp_path, heading, time):
    rows = "".join(f"{time.format(i)};51.47{i};0\n" for i in (0, 2))
    (tmp_path / "a.csv").write_text(f"{heading};lat;lon\n{rows}")
    return read_walk(tmp_path / "a.csv", LONDON).times_s[0]


@pytest.mark.parametrize(
    ("heading", "time"),
    [
        ("time", "2027-01-15 09:00:0{} GMT+01:00"),
        ("time", "2027-01-15 09:00:0{} UTC+1"),
        ("time", "2027-01-15 03:00:0{} (UTC−05:00)"),
        ("time", "2027-01-15T13:30:0{}.000GMT+0530"),
        ("time", "Fri Jan 15 2027 09:00:0{} GMT+0100 (Central European Standard Time)"),
        ("time", "Fri Jan 15 09:00:0{} GMT+01:00 2027"),
        ("time", "Fri, 15 Jan 2027 00:00:0{} -0800"),
        ("time", "2027-01-15T09:00:0{}+01:00[Europe/Paris]"),
        ("time", "2027-01-15 09:00:0{} +0100 CET"),
        ("time", "2027-01-15 09:00:0{} CET"),
        ("time", "2027-01-15 09:00:0{} Europe/Berlin"),
        ("time", "1/15/2027 9:00:0{} PM GMT+13"),
        ("time", "08:00:0{} 15/01/2027"),
        ("Time (UTC+1)", "2027-01-15 09:00:0{}"),
        ("time_utc-5", "2027-01-15 03:00:0{}"),
        ("Time [CET]", "2027-01-15 09:00:0{}"),
        ("date;time;time zone", "15.01.2027;09:00:0{};GMT+1"),
        ("time;utc_offset", "2027-01-15 03:00:0{};-5"),
        ("local time;UTC time", "2027-01-15 03:00:0{0};2027-01-15 08:00:0{0}"),
    ],
)
def test_a_zone_counts_wherever_it_is_written(tmp_path, heading, time):
    assert first_time_s(tmp_path, heading, time) == EIGHT_S


@pytest.mark.parametrize(
    ("heading", "time", "words"),
    [
        ("Time (local)", "2027-01-15 09:00:0{}", "are local"),
        ("Time (BST)", "2027-01-15 09:00:0{}", "zone 'BST'"),
        ("time;tz", "2027-01-15 09:00:0{};3600", "zone '3600'"),
        ("time", "2027-10-31 02:30:0{} Europe/Berlin", "twice"),
        ("time", "GMT+1 2027-01-15 09:00:0{}", "not clearly one moment"),
    ],
)
def test_an_unclear_zone_is_refused(tmp_path, heading, time, words):
    with pytest.raises(SemsenseError, match=words):
        first_time_s(tmp_path, heading, time)


def test_the_slip_in_gmt_plus_1_is_the_same_walk():
    walks = (read_walk(shared(f"slips/walk-{zone}.csv"), LONDON) for zone in ("gmt+1", "utc"))
    np.testing.assert_equal(*map(vars, walks))


@pytest.mark.parametrize("zone", ["", " GMT+01:00"])
def test_a_walk_in_the_wrong_zone_is_noticed(tmp_path, caplog, zone):
    text = shared("slips/walk-gmt+1.csv").read_text().replace(" GMT+01:00", zone)
    (tmp_path / "walk.csv").write_text(text)
    files = shared("slips/walk.log"), tmp_path / "walk.csv", "--out", tmp_path / "cal"
    assert main(["calibrate", *map(str, files), "--freq", "446.25 MHz"]) == 0
    for words in ("name no zone", "do not fit the transmitter"):
        assert (words in caplog.text) == (not zone)


def test_a_cut_table_of_transmitters_is_not_taken_for_silence(tmp_path, caplog):
    readings, floors = shared("slips/readings.csv"), []
    for name in ("transmitters", "transmitters-cut"):
        assert "cut short" not in caplog.text
        files = readings, shared(f"slips/{name}.csv"), "--out", tmp_path / name
        assert main(["calibrate", *map(str, files)]) == 0
        floors.append([r.floor_db for r in Calibration.load(tmp_path / name).receivers])
    assert "no row for 15 samples" in caplog.text and floors[0] == floors[1]


@pytest.mark.parametrize("campaign", ["july", "april"])
def test_measured_silence_is_believed_and_lost_rows_are_not(campaign, caplog):
    path = shared(f"survey/powder-{campaign}/survey-transmitters.csv")
    table = read_powers(path.with_name("survey-readings.csv"))
    listed = read_transmitters(path, table)
    assert without_false_silence(path, table, listed) is listed and not caplog.text
    assert Survey.from_tables(table, listed).follows_distance()
    assert not Survey.from_tables(table, listed[::-1]).follows_distance()
    lost = [i for i, places in enumerate(listed) if len(places)][1::2]
    cut = [np.empty((0, 2)) if i in set(lost) else places for i, places in enumerate(listed)]
    mended = without_false_silence(path, table, cut)
    assert np.mean([len(mended[i]) for i in lost]) > 0.9 and "cut short" in caplog.text
