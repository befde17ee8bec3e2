"""A history in Chromium: gestures, picking, searching and reading."""

import csv
import json
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from dashboard.pages import LENGTH_S, PHONE, START_S, chosen, drag, middle, overlapping, touch
from semsense.bench import week
from semsense.dashboard.board import Board
from semsense.history.keeper import Keeper
from semsense.site import Site


def go_to(page, text):
    page.locator("#time").fill(text)
    page.locator("#time").press("Enter")


def test_the_view_stays_through_time_and_a_link_restores_it(visit, serve, board):
    page = visit(serve(board))
    receiver = page.locator(".pin[title*=rx1]")
    x, y = middle(receiver)
    drag(page, middle(page.locator("#map")), (90, 0))
    zoom = chosen(page, "zoom")
    assert middle(receiver) == pytest.approx((x + 90, y), abs=2)
    page.locator(".leaflet-control-zoom-out").click()
    page.wait_for_url(lambda url: f"zoom={zoom - 1:.3f}".rstrip("0.") in url)
    moved = middle(receiver)
    page.locator("#scrubber").fill("0.1")
    expect(page.locator("#emitters")).to_contain_text("450.600")
    assert middle(receiver) == moved
    assert chosen(page, "at") == START_S + 0.1 * LENGTH_S
    again = visit(page.url)
    expect(again.locator("#time")).to_have_value("2027-01-15 08:02:20.0")
    assert middle(again.locator(".pin[title*=rx1]")) == pytest.approx(moved, abs=2)


def test_a_link_to_a_track_that_is_not_there_goes_on_saying_so(visit, serve, board):
    page = visit(f"{serve(board)}#track=99")
    expect(page.locator("#picked-title")).to_have_text("the history has no track 99")
    go_to(page, "2027-01-15 08:02:20")
    expect(page.locator("#emitters")).to_contain_text("450.600")
    assert page.locator("#picked-title").inner_text() == "the history has no track 99"


def test_the_band_zooms_pans_tells_and_picks(visit, serve, board):
    page = visit(f"{serve(board)}#end={START_S + 250}&span=240&low=450000000&high=450800000")
    band = page.locator("#band[data-until]")
    box = band.bounding_box()

    def point(time_s, share):  # within the margins of the axes
        x = box["x"] + 56 + (time_s - 10) / 240 * (box["width"] - 102)
        return x, box["y"] + 16 + (1 - share) * (box["height"] - 36)

    page.mouse.move(*point(215, 0.5))
    expect(page.locator("#tip")).to_contain_text("Unknown: no receiver heard")
    page.mouse.move(*point(130, 0.75))
    expect(page.locator("#tip")).to_contain_text("450.600 MHz, 100 kHz wide")
    page.mouse.click(*point(130, 0.75))
    expect(page.locator("#track-facts")).to_contain_text("on the air since 08:01:40.0")
    page.keyboard.press("p")
    expect(page.locator("#picked-title")).to_contain_text("Harbour pilot")
    page.keyboard.press("Escape")
    page.mouse.move(*point(130, 0.5))
    page.mouse.wheel(0, -300)
    page.keyboard.down("Shift")
    page.mouse.wheel(0, -300)
    page.keyboard.up("Shift")
    page.wait_for_url(lambda url: "low=450000000" not in url)
    end_s, low_hz = chosen(page, "end"), chosen(page, "low")
    assert chosen(page, "span") < 150 and chosen(page, "high") - low_hz < 500e3
    before = page.url
    drag(page, point(130, 0.5), (100, 30))
    page.wait_for_url(lambda url: url != before)
    assert chosen(page, "end") < end_s and chosen(page, "low") > low_hz


def test_a_track_is_picked_by_keys_then_copied_named_exported_and_found(visit, serve, board):
    page = visit(serve(board))
    page.locator("#emitters tbody tr").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator("#levels")).to_contain_text(re.compile(r"rx1.*dB SNR"))
    expect(page.locator("#map .region")).to_be_visible()
    page.locator("#locate").click()
    assert chosen(page, "lat") == pytest.approx(board.history.track(1).track.lat, abs=1e-4)
    # It is stored in two parts, and began long before the minute on show.
    expect(page.locator("#transmissions tbody tr")).to_have_text([re.compile("08:04:00.0.*19 min")])
    page.locator("#copy").click()
    track = board.history.track(1).track
    assert page.evaluate("navigator.clipboard.readText()") == f"{track.lat:.5f}, {track.lon:.5f}"
    page.get_by_label("Station").fill("<b id=x>taxis</b>")
    page.get_by_text("Save", exact=True).click()
    expect(page.locator("#emitters")).to_contain_text("<b id=x>taxis</b>")
    assert board.history.track(1).track.station == "<b id=x>taxis</b>"
    assert page.locator("#x").count() == 0
    with page.expect_download() as download:
        page.locator("#export").select_option("geojson")
    assert {
        f["properties"]["track"] for f in json.loads(download.value.path().read_text())["features"]
    } == {1}

    page.locator("#search").fill("pilot")
    page.locator("#search").press("Enter")
    expect(page.locator("#transmissions tbody tr")).to_have_count(100)
    page.locator("#older").click()
    expect(page.locator("#transmissions tbody tr")).to_have_count(36)
    with page.expect_download() as download:
        page.locator("#download").select_option("csv")
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [row["station"] for row in rows] == ["Harbour pilot"] * 136


def test_faults_and_unknown_time_are_plain(visit, serve, board):
    page = visit(serve(board))
    rows = page.locator("#receivers tbody tr")
    states = ["rx2.*overflowed", "rx3.*loses reports", r"rx4.*silent40\.0 s ago", "rx1.*oknow"]
    expect(rows).to_have_text([re.compile(state) for state in states])
    go_to(page, "08:03:35")
    expect(page.locator("#status")).to_have_text("no receiver heard")
    expect(page.locator("#summary")).to_contain_text("emitters unknown")
    expect(page.locator("#map .emitter.unknown")).to_have_count(1)
    go_to(page, "2027-02-30")
    expect(page.locator("#notice")).to_contain_text("Give a time in UTC")
    go_to(page, "2027-01-14T12:00")
    expect(page.locator("#status")).to_have_text("not recorded")
    go_to(page, "1m")
    page.locator("#alerts tbody tr").last.click()
    expect(page.locator("#picked-title")).to_have_text("Track 3")
    board.history.path.unlink()
    expect(page.locator("#notice")).to_contain_text("there is no history at")


def test_a_phone_pinches_scrolls_and_taps(visit, serve, board):
    page = visit(serve(board), **PHONE)
    expect(page.locator("#emitters td.place").first).to_contain_text("51.5")
    for column in ("Position", "90 % radius"):
        box = page.locator("#emitters th", has_text=column).bounding_box()
        assert box["x"] + box["width"] <= 380
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.locator(".pin[title^='Track 1']").tap()
    expect(page.locator("#position")).to_be_in_viewport()
    page.locator("#unpick").tap()

    def pinch(x, y):
        touch(page, ((x - 30, y), (x - 90, y)), ((x + 30, y), (x + 90, y)))

    def apart():
        return (
            middle(page.locator(".pin[title*=rx2]"))[0]
            - middle(page.locator(".pin[title*=rx1]"))[0]
        )

    before = apart()
    pinch(*middle(page.locator("#map")))
    chosen(page, "zoom")
    assert apart() > 2 * before
    page.locator("#band").scroll_into_view_if_needed()
    pinch(*middle(page.locator("#band")))
    chosen(page, "span", below=30)  # the address may first be saved in mid-gesture
    for plot, way in (("#band", 1), ("#map", -1)):
        page.locator(plot).scroll_into_view_if_needed()
        (x, y), scrolled = middle(page.locator(plot)), page.evaluate("scrollY")
        touch(page, ((x, y), (x, y + 100 * way)))
        assert (scrolled - page.evaluate("scrollY")) * way > 30


def test_thirty_receivers_with_awkward_names_stay_readable(visit, serve, tmp_path):
    settings = week.settings() | {"interval_s": week.INTERVAL_S}
    alike = [f"community centre {side} roof antenna" for side in ("north", "south")]
    for receiver, name in zip(
        settings["receiver"], [*alike, "גג הספרייה 2", "📡 mast 🗼"], strict=False
    ):
        receiver["name"] = name
    site = Site.model_validate(settings)
    town = week.Week(site)
    with closing(Keeper(site, town, tmp_path / "town.sqlite")) as keeper:
        for result in town.play(90):
            keeper.add([result])
    page = visit(serve(Board(tmp_path / "town.sqlite")))
    labels = page.locator("#map .receiver .label")
    expect(labels).to_have_count(30)
    assert len(set(labels.all_text_contents())) == 30
    shown = page.locator("#map .label").filter(visible=True)
    assert shown.count() > 30 and not overlapping(shown)
    # A reading stays to the right of a name that is written from the right.
    cell = page.locator("#transmissions td", has_text="הספרייה").first
    name_x, reading_x = cell.evaluate(
        """cell => [1, cell.textContent.indexOf(",") + 2].map(at => {
            const range = new Range();
            range.setStart(cell.firstChild, at);
            range.setEnd(cell.firstChild, at + 1);
            return range.getBoundingClientRect().x;
        })"""
    )
    assert name_x < reading_x
