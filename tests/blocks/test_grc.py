import os
import shutil
import subprocess
import sys

import pytest
import yaml
from gnuradio import semsense

import support
from support import ROOT


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The folder of the programs that grcc generates from flowgraphs/."""
    folder = tmp_path_factory.mktemp("grc")
    # Companion does not look in a venv, and caches blocks in the home folder.
    env = os.environ | {
        "GRC_BLOCKS_PATH": f"{sys.prefix}/share/gnuradio/grc/blocks",
        "HOME": str(folder),
    }
    graphs = sorted((ROOT / "flowgraphs").glob("*.grc"))
    subprocess.run(
        [sys.executable, shutil.which("grcc"), "-o", folder, *graphs], env=env, check=True
    )
    for site in (ROOT / "flowgraphs").glob("*.toml"):
        (folder / site.name).write_text(
            site.read_text().replace("tcp://127.0.0.1:5599", support.free_address())
        )
    return folder


@pytest.fixture(scope="module")
def expected():
    return support.semsense("run", ROOT / "flowgraphs/site.toml").stdout


def test_every_block_has_its_definition():
    definitions = [
        yaml.safe_load(path.read_text()) for path in (ROOT / "gr-semsense/grc").glob("*.yml")
    ]
    made = {d["templates"]["make"].removeprefix("semsense.").split("(")[0] for d in definitions}
    assert made == set(semsense.__all__) - {"run", "site_flowgraph"}


def test_all_in_one(programs, expected, spawn):
    program = spawn(sys.executable, "all_in_one.py", "--out", "all.jsonl", cwd=programs)
    assert "4/4 heard" in program.communicate(timeout=300)[0]
    assert program.returncode == 0
    assert (programs / "all.jsonl").read_text() == expected


def test_receivers_and_fusion(programs, expected, spawn):
    roles = [
        spawn(sys.executable, "receiver.py", "--rx-name", f"rx{i}", cwd=programs)
        for i in range(1, 5)
    ]
    roles.append(spawn(sys.executable, "fusion.py", "--out", "apart.jsonl", cwd=programs))
    assert [role.wait(300) for role in roles] == [0] * 5
    assert (programs / "apart.jsonl").read_text() == expected


def test_a_failure_ends_a_generated_program_with_one_message(programs, spawn):
    program = spawn(sys.executable, "all_in_one.py", "--out", "/dev/full", cwd=programs)
    errors = program.communicate(timeout=300)[1]
    assert program.returncode == 1
    assert errors.splitlines() == [
        "semsense: error: cannot write /dev/full: No space left on device"
    ]


def test_the_closed_loop(programs, spawn):
    program = spawn(sys.executable, "closed_loop.py", "--slots", "100", cwd=programs)
    said = program.communicate(timeout=300)[0]
    assert program.returncode == 0
    assert float(said.removeprefix("Packet-present success: ").strip("%\n")) > 88
