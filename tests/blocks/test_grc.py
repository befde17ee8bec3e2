"""The example flowgraphs, as the programs that Companion's compiler makes of them."""

import os
import re
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import yaml
from gnuradio import semsense

import support
from live import air
from semsense import Site, replay
from semsense.simulate.files import write_site
from support import ROOT, read_so_far, wait_for

QT = {"QT_QPA_PLATFORM": "offscreen"}
# Runs a generated window until the condition holds of its blocks, and closes it as a user would.
WINDOW = """
import sys, {name}
from PyQt5 import Qt
app = Qt.QApplication([])
top = {name}.{name}({arguments})
top.start()
top.show()
timer = Qt.QTimer()
timer.timeout.connect(lambda: ({condition}) and top.close())
timer.start(100)
app.exec_()
"""


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grc")
    # A home of its own, where `register` is all that tells Companion of the blocks.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("GRC_", "XDG_"))} | {
        "HOME": str(folder)
    }
    subprocess.run([*support.SEMSENSE, "register"], env=env, check=True)
    graphs = sorted((ROOT / "flowgraphs").glob("*.grc"))
    subprocess.run(
        [sys.executable, shutil.which("grcc"), "-o", folder, *graphs], env=env, check=True
    )
    for site in (ROOT / "flowgraphs").glob("*.toml"):
        (folder / site.name).write_text(
            site.read_text().replace("tcp://127.0.0.1:5599", support.free_address())
        )
    return folder


def window(spawn, programs, name, condition, arguments=""):
    code = WINDOW.format(name=name, arguments=arguments, condition=condition)
    return spawn(
        sys.executable, "-c", code, cwd=programs, env=os.environ | QT | {"HOME": str(programs)}
    )


def ends_well(program):
    said, errors = program.communicate(timeout=300)
    assert program.returncode == 0 and "Traceback" not in errors, errors
    return said


def test_every_block_has_its_definition():
    definitions = [
        yaml.safe_load(path.read_text()) for path in (ROOT / "gr-semsense/grc").glob("*.yml")
    ]
    makes = (d["templates"].get("make") or d["templates"]["var_make"] for d in definitions)
    made = {make.partition("semsense.")[2].split("(")[0] for make in makes}
    assert made == set(semsense.__all__) - {"run", "site_flowgraph"}
    assert all(d["documentation"] and d["category"].startswith("[semsense]/") for d in definitions)


def test_the_demo_draws_emitters_and_grants(programs, spawn):
    drawn = (
        "'emitters, from' in top.emitters.widget.plotItem.titleLabel.text and top.channels._granted"
    )
    ends_well(window(spawn, programs, "demo", drawn))


def test_replay_equals_the_command_and_fails_with_one_message(programs, values, spawn, tmp_path):
    site = support.write_site(tmp_path, values)
    command = sys.executable, programs / "replay.py", "--site", site, "--out"
    assert "4/4 heard" in ends_well(spawn(*command, tmp_path / "out"))
    assert (tmp_path / "out").read_text() == support.semsense("run", site).stdout
    program = spawn(*command, "/dev/full")
    assert program.communicate(timeout=300)[1].splitlines() == [
        "semsense: error: cannot write /dev/full: No space left on device"
    ]
    assert program.returncode == 1


def test_file_sources_and_a_site_block_give_every_interval_and_end(programs, spawn, tmp_path):
    stored = write_site(tmp_path / "town", seed=0, receivers=4, intervals=6, kind="town")
    places = [r.model_dump(include={"name", "x_m", "y_m"}) for r in stored.receivers]
    site = Site(band=stored.band.model_dump(), receiver=places)
    iq = {n: np.fromfile(tmp_path / f"town/{n}.sigmf-data", np.complex64) for n in site.names}
    (tmp_path / "town/site.toml").unlink()
    # Two at once, which a fixed port would not allow.
    command = sys.executable, programs / "file_sources.py", "--out"
    for program in [spawn(*command, out, cwd=tmp_path) for out in ("a", "b")]:
        assert ends_well(program).count("4/4 heard") == 6
    lines = [result.to_dict() for result in replay(site, iq)]
    assert read_so_far(tmp_path / "a") == read_so_far(tmp_path / "b") == lines
    assert any(line["emitters"] for line in lines)


@pytest.mark.usefixtures("radio_driver")
def test_a_radio_and_the_fusion_node(programs, spawn, tmp_path):
    site = support.write_site(
        tmp_path, air.write_air(tmp_path, 1) | {"link": {"address": support.free_address()}}
    )
    spawn(sys.executable, programs / "soapy_receiver.py", "--site", site, "--rx-name", "rx1")
    out, done = tmp_path / "out", tmp_path / "done"
    node = window(
        spawn,
        programs,
        "fusion_node",
        f"__import__('os').path.exists({str(done)!r})",
        f"site={str(site)!r}, out={str(out)!r}",
    )
    wait_for(lambda: any(line["emitters"] for line in read_so_far(out)))
    done.touch()
    ends_well(node)


def test_the_closed_loop(programs, spawn):
    over = "top.network.played and len(top.display._states) >= 100"
    said = ends_well(window(spawn, programs, "spectrum_access", over, "slots=100"))
    assert float(said.partition("Packet-present success: ")[2].strip("%\n")) > 85


def test_datagrams_cross_the_secondary_link_under_a_policy_chosen_on_the_way(programs, spawn):
    with (
        socket.socket(type=socket.SOCK_DGRAM) as near,
        socket.socket(type=socket.SOCK_DGRAM) as far,
    ):
        for end in (near, far):
            end.bind(("127.0.0.1", 0))
        way_in, data = near.getsockname(), np.random.default_rng(0).bytes(1472)
        near.close()
        done = programs / "crossed"
        shown = (
            "top.air.harm.primary_s and top.policy == 'tacan' and"
            " (top.set_policy('greedy'), top.set_load(2), print('up', flush=True)) and False"
            f" or __import__('os').path.exists({str(done)!r}) and"
            " all('?' not in m.widget.plotItem.titleLabel.text and m._counts"
            " for m in (top.throughput, top.delay, top.loss, top.harm))"
        )
        ports = f"port_in='{way_in[1]}', port_out='{far.getsockname()[1]}'"
        program = window(spawn, programs, "secondary_link", shown, ports)
        assert "up\n" in program.stdout
        far.settimeout(120)
        far.sendto(data, way_in)
        assert far.recv(65_535) == data
    done.touch()
    ends_well(program)


def test_no_shipped_flowgraph_reaches_a_radios_transmitter(programs):
    texts = [program.read_text() for program in programs.glob("*.py")]
    assert texts and not any(re.search(r"(soapy|uhd|osmosdr|iio)\.\w*sink", text) for text in texts)
