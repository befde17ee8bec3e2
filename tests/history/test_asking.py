"""`semsense history`, and the files that it writes."""

import csv
import json
import time
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

import support
from history import made
from history.made import CHANNEL_HZ, NAMES, START_S, keep, over
from semsense.cli import history as command
from semsense.cli import main
from semsense.fusion.output import csv_header
from semsense.history import History

NAME = "=cmd|'/c calc'!A1 <script>document.title='run'</script> ]]> & \"; DROP TABLE tracks;-- שלום"
KML = {"": "http://www.opengis.net/kml/2.2"}


@pytest.fixture
def ask(path, capsys):
    """Asks a history with one station of an awkward name. Gives the text of the answer."""
    site = made.site(station=[{"name": NAME, "freq_hz": CHANNEL_HZ}])
    overs = [over(1, 1, 2), over(2, 3, 4, CHANNEL_HZ + 25e3), over(1, 8, 9)]
    keep(path, site, overs, 10, heard=lambda time_s: NAMES * (not 5 <= time_s < 7))

    def ask(*words, out=None, code=0):
        more = ["--out", str(path.with_name(out))] if out else []
        assert main(["history", str(path), *words, *more]) == code
        said = capsys.readouterr()
        return said.err if code else path.with_name(out).read_text() if out else said.out

    return ask


def test_a_name_stays_text_in_csv_and_sql(ask, path):
    rows = list(csv.DictReader(ask("--station", NAME, out="a.csv").splitlines()))
    assert list(rows[0]) == csv_header(NAMES)
    assert [(row["start"][17:19], row["station"]) for row in rows] == [
        ("01", f"'{NAME}"),
        ("08", f"'{NAME}"),
    ]
    assert not ask("--station", "' OR 1=1 --")
    assert not ask("--station", "%")
    ask("--track", "2", "--name", NAME[1:], "--note", "@SUM(A1)\n\x1b[2J")
    assert History(path).stations() == [NAME, NAME[1:]]
    assert "'@SUM" in ask("--show", "tracks", out="b.csv")
    assert "\x1b" not in ask("--show", "tracks")


def test_geojson_and_kml_have_points_and_regions_and_names_as_text(ask):
    ask("--track", "1", "--note", "<img src=x>\x01")
    features = json.loads(ask("--freq", "450.1M", out="a.geojson"))["features"]
    assert [own["geometry"]["type"] for own in features] == ["MultiPolygon", "Point", "Point"]
    assert features[1]["geometry"]["coordinates"] == pytest.approx([0.00432, 51.5027], abs=1e-5)
    marks = ElementTree.fromstring(ask("--freq", "450.1", out="a.kml")).findall(".//Placemark", KML)
    assert [mark.findtext("name", None, KML) for mark in marks] == [NAME] * 3
    assert marks[0].find(".//Polygon", KML) is not None
    balloon = BeautifulSoup(marks[0].findtext("description", None, KML), "html.parser")
    assert {tag.name for tag in balloon.find_all()} == {"br"}
    assert NAME in balloon.text


def test_the_report_stands_alone_and_runs_nothing(ask, path, browser):
    ask("--track", "1", "--note", "</table><img src=x>")
    assert "<script" not in ask("--station", NAME, out="a.html")
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.with_name("a.html").as_uri())
    text = page.inner_text("body")
    assert (len(requests), page.locator("svg").count(), page.locator("img").count()) == (1, 2, 0)
    for part in (NAME, "2 transmissions", "Nothing is known of 2 s", "Method", "Uncertainty"):
        assert part in text


@pytest.mark.parametrize("out", ["a.html", "a.kml", "a.geojson", "a.csv"])
def test_an_empty_answer_is_a_whole_file(ask, out):
    assert (
        "station" in ask("--since", "2030-01-01", "--show", "transmissions", out=out)
        or out != "a.csv"
    )
    assert NAME not in ask("--freq", "1G", "--overwrite", out=out)


def test_times_pick_transmissions(ask):
    table = ask("--since", "2027-01-15T09:00:03+01:00", "--until", "2027-01-15")
    assert [row[11:21] for row in table.splitlines()[1:]] == ["08:00:03.0", "08:00:08.0"]


def test_refusals(ask, path):
    ask(out="a.csv")
    assert "already exists" in ask(out="a.csv", code=1)
    assert "can be written as" in ask(out="a.xlsx", code=1)
    assert "no track 7" in ask("--track", "7", "--name", "x", code=1)
    assert "named twice" in ask("--overwrite", out=path.name, code=1)
    path.unlink()
    assert "no history" in ask(code=1)
    assert not path.exists()


def test_times_and_frequencies_as_typed():
    for text in ("2027-01-15 08:00", "2027-01-15t08:00z", "2027-01-15 09:00 +01:00", str(START_S)):
        assert command.moment(text) == (START_S, START_S)
    assert command.moment("2 days ago")[0] == pytest.approx(time.time() - 2 * 86400, abs=60)
    for text in ("01/02/2027", "14:30", "2027", "2027-13-01", "soon"):
        with pytest.raises(ValueError, match="not a time"):
            command.moment(text)
    assert {command.band(text) for text in ("446.1", "446.1 MHz", "446100000")} == {(446.1e6,) * 2}
    assert command.band("446.0-446.2M") == command.band("446-446.2") == (446e6, 446.2e6)
    assert command.band("446.0M-446.2M") == (446e6, 446.2e6)
    assert command.band("5725-6000") == (5725e6, 6000e6) and command.band("5k") == (5e3, 5e3)
    with pytest.raises(ValueError, match="not a possible time"):
        command.moment("9999-12-31")


def test_an_edit_that_is_refused_is_not_made(ask, path, capsys):
    with pytest.raises(SystemExit):
        ask("--track", "2", "--name", "taxis", out="a.html")
    assert "--out belongs to a question" in capsys.readouterr().err
    assert History(path).stations() == [NAME]


def test_a_node_that_has_been_down_since_is_not_taken_for_quiet_air(ask, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: START_S + 7200)
    assert "node stopped" in ask("--since", "1h", "--show", "outages")


@pytest.mark.parametrize("run", ["field.jsonl", "field.log", "compact.jsonl"])
def test_what_the_last_release_stored_is_imported(path, tmp_path, run, caplog):
    stored = support.ROOT / "tests/released/files" / run
    damaged = tmp_path / run
    damaged.write_bytes(stored.read_bytes() + b'{"interval": 1, "emitters": [\n')
    site = stored.with_suffix(".toml")
    assert main(["history", str(path), "--import", str(damaged), "--site", str(site)]) == 0
    assert "1 damaged lines" in caplog.text
    assert History(path).known()
    assert History(path).count() or run == "compact.jsonl"


def test_a_site_in_metres_gets_a_report_but_no_kml(path, capsys):
    keep(path, made.site(origin=None), [over(1, 0, 1)], 2)
    assert main(["history", str(path), "--out", str(path.with_name("a.kml"))]) == 1
    assert "latitude and longitude" in capsys.readouterr().err
    assert not path.with_name("a.kml").exists()
    assert main(["history", str(path), "--out", str(path.with_name("a.html"))]) == 0
    assert "x 300 m, y 300 m" in path.with_name("a.html").read_text()
