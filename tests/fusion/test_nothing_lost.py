"""Log rotation, stalls, and hosts that number their receivers differently."""

from collections import Counter

import pytest

import support
from semsense.cli import main
from semsense.fusion.node import FusionNode
from semsense.fusion.report_log import LogWriter
from semsense.fusion.stalls import LONGEST_STALL_S, Stalls
from semsense.inputs import open_model
from semsense.report import frame
from semsense.report.control import Health, Status, name_tag
from semsense.report.frame import Kind
from semsense.report.senders import Senders
from test_files import rotations

SITE = support.site("synthetic:", support.SQUARE[:3], interval_s=0.1)
DIGEST = open_model(SITE).digest


def encoded(kind, number, interval, payload):
    return frame.encode(kind, number, frame.model_tag(DIGEST), interval, payload)


def sent(name, number, interval):
    """What a receiver that hears no beacon sends for one interval."""
    status = Status(name_tag(name), 40e6, 915e6, 0.1, DIGEST[:4])
    frames = [encoded(Kind.LATENTS, number, interval, bytes(8))]
    if interval % 10 == 0:
        frames[:0] = [
            encoded(Kind.HEALTH, number, interval + 1, Health().pack()),
            encoded(Kind.STATUS, number, interval + 1, status.pack()),
        ]
    return frames


def push(node, frames, now_s, behind_s=0):
    return [line.to_dict() for lines in node.push(frames, now_s, behind_s) for line in lines]


def everyone(interval):
    return [data for r, name in enumerate(SITE.names) for data in sent(name, r, interval)]


@rotations
def test_each_half_of_a_rotated_log_can_be_fused_again(tmp_path, rotate, capsys):
    settings = support.settings("synthetic:", support.SQUARE[:3], interval_s=0.1)
    del settings["band"]["center_hz"]  # only the statuses tell it
    site_file, path = support.write_site(tmp_path, settings), tmp_path / "reports.log"
    node, lines = FusionNode(SITE, LogWriter(path, SITE, "refuse")), []
    push(node, [], 100.0)
    for interval in range(1000, 1008):
        if interval == 1004:
            rotate(path)
        lines += push(node, everyone(interval), (interval + 1) / 10)
    again = []
    for half in (path.with_suffix(".1"), path):
        assert main(["fuse", str(site_file), "--from-log", str(half)]) == 0
        again += support.json_lines(capsys.readouterr().out)
        kinds = {
            frame.decode(bytes.fromhex(w)).kind for w in half.read_text().split("\n")[1].split()[1:]
        }
        assert Kind.STATUS in kinds
    assert [(x["interval"], x["receivers"]) for x in again] == [
        (interval, SITE.names) for interval in range(1000, 1008)
    ]
    assert len(lines) == 8


@pytest.mark.parametrize("stall_s", [1, 3, 8, LONGEST_STALL_S])
def test_a_stopped_node_loses_nothing_though_its_sockets_look_empty_at_first(stall_s):
    node, stalls, lines = FusionNode(SITE), Stalls(), []

    def look(frames, now_s):
        lines.extend(push(node, frames, now_s, stalls.behind_s(now_s, now_s)))

    look([], 100.0)
    woken = 1010 + round(10 * stall_s)
    for interval in range(1000, 1010):
        look(everyone(interval), (interval + 1) / 10)
    look([], woken / 10)
    for interval in range(1010, woken):
        look(everyone(interval), woken / 10 + 0.05)
    for interval in range(woken, woken + 30):
        look(everyone(interval), (interval + 1) / 10)
    assert [line["receivers"] for line in lines] == [SITE.names] * (woken + 30 - 1000)
    assert not node.dropped
    assert stalls.behind_s(None, (woken + 30) / 10) == 0


def test_the_gate_blames_the_host_with_the_other_order(caplog):
    node = FusionNode(SITE)
    push(node, [*sent("rx1", 0, 1000), *sent("rx2", 0, 1000)], 100.1)
    assert "receiver 'rx2' is number 1 in its own site file" in caplog.text
    assert "rx1" not in caplog.text and list(node.gate.refused) == [1]


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("numbers", [(0, 0, 2), (2, 1, 0), (0, 7, 1)])
def test_connections_are_known_by_name_whatever_their_numbers(numbers, keyed, caplog):
    senders = Senders(SITE.names, dropped := Counter())
    for interval in (1000, 1001):
        passed = [
            out
            for r, name in enumerate(SITE.names)
            for data in sent(name, numbers[r], interval)
            for out in senders.sort(r, data, r if keyed else None)
        ]
        assert passed == everyone(interval)
    named = [name for name in SITE.names if f"'{name}'" in caplog.text]
    assert named == [name for r, name in enumerate(SITE.names) if numbers[r] != r] and not dropped


def test_a_key_cannot_take_another_name_and_a_stranger_costs_nobody():
    senders = Senders(SITE.names, dropped := Counter())
    assert [out for data in sent("rx1", 0, 1000) for out in senders.sort("a", data)]
    assert not [out for data in sent("rx1", 0, 1000) for out in senders.sort("b", data, proven=1)]
    assert not [out for data in sent("guest", 0, 1000) for out in senders.sort("c", data)]
    assert dropped == {"wrong key": 3, "unknown receiver": 3}


def test_a_stall_is_no_cover_for_a_newcomer_whose_clock_is_behind():
    node = FusionNode(SITE)
    push(node, [], 100.0)
    lines = push(node, sent("rx1", 0, 1030), 108.1, behind_s=8) + push(node, [], 109.0)
    assert node.dropped == {"wrong clock": 1} and not any(x["receivers"] for x in lines)
