"""A site that names no source and no mode, behind GNU Radio's own sources."""

import threading
import time

import numpy as np
import pytest
from gnuradio import analog, blocks, gr, semsense

import support
from live.running import collecting
from semsense import SemsenseError, replay
from semsense.simulate.scenes import Scene

RATE, INTERVALS = 400e3, 9
PLACES = {f"rx{i}": tuple(place) for i, place in enumerate(support.SQUARE[:3].tolist(), 1)}
IQ = {
    name: np.concatenate([Scene(1, i).heard(r, place) for i in range(INTERVALS)]) / 2**14
    for r, (name, place) in enumerate(PLACES.items())
}


def make_site(**keys):
    return semsense.site(PLACES, RATE, 1e8, model="compact", **keys)


@pytest.fixture
def file(tmp_path):
    def source(name):
        IQ[name].astype(np.complex64).tofile(tmp_path / name)
        return blocks.file_source(gr.sizeof_gr_complex, str(tmp_path / name))

    return source


def paced_noise():
    return analog.fastnoise_source_c(analog.GR_GAUSSIAN, 0.01), blocks.throttle(8, RATE)


def build(site, *chains):
    flowgraph, (node, lines) = gr.top_block(), collecting(site)
    flowgraph.connect(semsense.subscriber(site), node)
    for chain in chains:
        flowgraph.connect(*chain)
    return flowgraph, node, lines


def test_files_are_replayed_through_any_blocks_and_aliases(file):
    site, renamed = make_site(), file("rx3")
    renamed.set_block_alias("roof")
    stages = (block(site, "rx2") for block in (semsense.stft, semsense.encoder, semsense.publisher))
    flowgraph, node, lines = build(
        site,
        [file("rx1"), blocks.throttle(8, 10 * RATE), semsense.receiver(site, "rx1")],
        [file("rx2"), blocks.copy(8), *stages],
        [renamed, semsense.receiver(site, "rx3")],
    )
    flowgraph.source = renamed  # as in a program from Companion
    dashboard = node.serve()
    semsense.run(flowgraph)
    assert len(lines) == INTERVALS and lines == [r.to_dict() for r in replay(site, IQ)]
    state = dashboard.board.state()
    dashboard.close()
    assert state["mode"] == "replay" and dashboard.board.intervals == INTERVALS


def test_a_site_file_needs_no_mode_either(file, tmp_path):
    settings = make_site(address=support.free_address()).model_dump(
        by_alias=True, exclude_defaults=True
    )
    site = support.write_site(tmp_path, settings)
    flowgraph, _, lines = build(site, *([file(n), semsense.receiver(site, n)] for n in PLACES))
    semsense.run(flowgraph)
    assert [(line["interval"], len(line["receivers"])) for line in lines] == [
        (i, 3) for i in range(INTERVALS)
    ]


def test_with_a_live_source_it_runs_by_the_clock(file, caplog):
    site = make_site(more={"link": {"deadline_s": 2}})
    flowgraph, _, lines = build(
        site,
        [*paced_noise(), semsense.receiver(site, "rx1")],
        [file("rx2"), blocks.throttle(8, RATE), semsense.receiver(site, "rx2")],
    )
    runner, started_s = threading.Thread(target=semsense.run, args=(flowgraph,)), time.time()
    runner.start()
    try:
        support.wait_for(lambda: any("rx1" in line["receivers"] for line in lines))
    finally:
        flowgraph.stop()
        runner.join()
    assert started_s - 0.1 <= lines[0]["interval"] * 0.1 <= time.time()
    assert "'rx2' is fed from a file, but runs live, because receiver 'rx1' is not" in caplog.text


def test_what_would_wait_for_ever_is_an_error(file):
    site = make_site()
    flowgraph, _, _ = build(site, [file("rx1"), semsense.receiver(site, "rx1")])
    with pytest.raises(SemsenseError, match="receiver 'rx2' has no block in this flowgraph"):
        semsense.run(flowgraph)
    flowgraph = gr.top_block()
    flowgraph.connect(*paced_noise(), semsense.receiver(make_site(), "rx1"))
    with pytest.raises(SemsenseError, match="no Report Subscriber"):
        semsense.run(flowgraph)


def test_the_fields_become_a_site_files_keys():
    receivers = {"a": (52.2, 0.1), "b": {"lat": 52.21, "lon": 0.11, "ppm": 20}}
    site = semsense.site(receivers, RATE, 1e8, degrees=True, more={"band": {"watch": [100.05e6]}})
    assert site.stated_lat_lons == {0: (52.2, 0.1), 1: (52.21, 0.11)}
    assert (site.band.sample_rate, site.band.watch, site.receivers[1].ppm) == (RATE, [100.05e6], 20)
    with pytest.raises(SemsenseError, match=r"place of receiver 'a' is \(x_m, y_m\), not 5"):
        semsense.site({"a": 5}, RATE, 1e8)
