import threading
import time

import numpy as np
import pmt
import pytest
import zmq
from gnuradio import blocks, gr, semsense
from gnuradio.semsense._block import Block

import support
from live.running import collecting
from semsense.errors import SemsenseError
from semsense.evaluation.flowgraph import study
from semsense.evaluation.running import run_study
from semsense.evaluation.scoring import pool, score_scenes
from semsense.inputs import lay_out
from semsense.simulate.site import SimulatedSite

ANY_PORT = "tcp://127.0.0.1:0"


def run_site(site, **options):
    node, lines = collecting(site)
    semsense.run(semsense.site_flowgraph(site, node, **options))
    return lines


def test_reference_scenes_are_counted_and_located():
    (row,) = run_study(study(seed=11, model="compact", scenes=120))[0].rows
    assert row["count right %"] >= 93
    assert row["RMSE m"] <= 147
    assert row["median m"] <= 70


def test_separate_blocks_equal_the_bundled_one_and_post_dicts():
    site = support.site()
    flowgraph, messages = gr.top_block(), blocks.message_debug()
    listener, node = semsense.subscriber(site, ANY_PORT), semsense.fusion(site)
    flowgraph.connect(listener, node)
    flowgraph.msg_connect(node, "emitters", messages, "store")
    for name in site.names:
        # No reference to these is kept here: the blocks must stay alive by themselves.
        flowgraph.connect(
            semsense.site_source(site, name),
            semsense.stft(site, name),
            semsense.encoder(site, name),
            semsense.link(0.3, 7),
            semsense.publisher(site, name, listener.address),
        )
    semsense.run(flowgraph)
    posted = [pmt.to_python(messages.get_message(i)) for i in range(messages.num_messages())]
    lines = run_site(site, erasure=0.3, seed=7)
    for message, line in zip(posted, lines, strict=True):
        assert (
            message["emitters"] == line["emitters"] and message["time"] == line["interval"] * 0.001
        )
        assert [t["id"] for t in message["tracks"]] == [t["id"] for t in line["tracks"]]
    assert len({len(line["receivers"]) for line in posted}) > 1


def test_with_every_report_lost_each_interval_is_unknown():
    lines = run_site(support.site(), erasure=1.0)
    assert [(line["interval"], line["emitters"]) for line in lines] == [
        (i, None) for i in range(12)
    ]


def test_live_intervals_follow_the_clock_and_survive_a_missing_receiver_and_noise():
    site = support.site(
        "synthetic:seed=2",
        interval_s=0.1,
        band={"sample_rate": 400e3, "center_hz": 1e8},
        link={"deadline_s": 1.0},
    )
    node, lines = collecting(site)
    flowgraph = semsense.site_flowgraph(site, node, site.names[:3])
    runner = threading.Thread(target=semsense.run, args=(flowgraph,))
    started_s = time.time()
    runner.start()
    with zmq.Context() as context, context.socket(zmq.XPUB) as stranger:
        stranger.connect(flowgraph.address)
        assert stranger.recv() == b"\x01"
        for junk in (b"", b"junk", bytes(500)):
            stranger.send(junk)
    try:
        support.wait_for(lambda: sum(len(line["receivers"]) == 3 for line in lines) >= 10)
    finally:
        flowgraph.stop()
        runner.join()
    numbers = [line["interval"] for line in lines]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    assert started_s - 0.1 <= numbers[0] * 0.1 <= time.time()
    assert node.dropped["wrong length"] == 3
    heard = [line for line in lines if len(line["receivers"]) == 3]
    truths = SimulatedSite(site, 2).truth(line["interval"] for line in heard)
    assert pool(score_scenes(heard, truths, lay_out(site).bounds_m)).count_right >= 0.5


@pytest.mark.parametrize("where", ["begin", "process", "finish", "handler"])
def test_an_error_anywhere_stops_the_run_and_is_raised(where):
    def fail(*_):
        raise ValueError("no good")

    class broken(Block):
        def process(self, inputs, outputs):
            self.consume(0, len(inputs[0]))
            return -1 if where == "finish" else 0

    block = broken([np.complex64])
    block.listen("in", fail)
    setattr(block, where, fail)
    if where == "handler":
        block.to_basic_block()._post(pmt.intern("in"), pmt.PMT_T)
    flowgraph = gr.top_block()
    flowgraph.connect(blocks.null_source(8), block)
    flowgraph.connect(blocks.null_source(8), blocks.null_sink(8))
    with pytest.raises(SemsenseError, match="broken failed: ValueError: no good"):
        semsense.run(flowgraph)
