import numpy as np
import pytest

from semsense.access.traces import read_trace
from semsense.cli import main
from semsense.errors import SemsenseError

BUSY = np.random.default_rng(0).random((40, 3)) < 0.3
POWER = np.where(BUSY, -60.5, -95.25)


def table(separator=",", head="", prefix=lambda i: [], cell=str, values=POWER):
    return head + "".join(
        separator.join([*prefix(i), *map(cell, row)]) + "\n" for i, row in enumerate(values)
    )


@pytest.mark.parametrize(
    "text",
    [
        table(),
        table(" "),
        table(cell=lambda v: f"{v} dBm"),
        table("\t", "a\tb\tc\n"),
        "\ufeff"
        + table(";", "Band scan\n\nA;B;C\n", cell=lambda v: str(v).replace(".", ",")).replace(
            "\n", "\r\n;;\r\n"
        ),
        table(",", "Time (s),2412,2437,2462\n", lambda i: [str(i / 10)]),
        table(",", "Time,a,b,c\ns,dBm,dBm,dBm\n", lambda i: [str(i)]) + "Total,-1,-2,-3\n",
        table(",", "2412,2437,2462\n"),
        table(",", ",0,1,2\n", lambda i: [str(i)]),
        table(",", "", lambda i: [f"2026-01-02 10:00:{i:02}"]),
        table(",", "", lambda i: [str(1767225600 + i)]),
        table(",", "1,2,3\n", values=BUSY.astype(int)),
        table(",", cell=lambda v: "BUSY" if v else "Idle", values=BUSY),
        table(",", values=BUSY).replace("\n", ",\n"),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert np.array_equal(read_trace(tmp_path / "a.csv")[0], BUSY)


def test_a_gap_is_unknown_and_a_slot_is_busy_if_any_row_is(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n0,0\n0,\n1,\n,0\n")
    assert read_trace(tmp_path / "a.csv", rows_a_slot=2)[0].tolist() == [[0, -1], [1, -1]]


@pytest.mark.parametrize("tool", ["rtl_power", "hackrf_sweep"])
def test_sweeps(tmp_path, capsys, tool):
    lines = []
    for i, row in enumerate(POWER):
        for hop in (0, 1, 2) if tool == "rtl_power" else (0, 2, 1):
            powers = [str(row[hop])] * (5 if tool == "rtl_power" else 4)
            lines.append(
                ", ".join(
                    [
                        "2026-01-02",
                        f"10:00:{i:02}.{hop}",
                        f"{100 + hop}000000",
                        f"{101 + hop}000000",
                        "250000.00",
                        "20",
                        *powers,
                    ]
                )
            )
    (tmp_path / "a.csv").write_text("\n".join([*lines, lines[0]]))
    assert np.array_equal(
        read_trace(tmp_path / "a.csv", width_hz=1e6)[0], [*BUSY, [BUSY[0, 0], -1, -1]]
    )
    assert main(["evaluate", "trace", str(tmp_path / "a.csv")]) == 0
    assert "41 slots of 12 channels" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no row of numbers"),
        ("a,b\n-60,#REF!\n-90,-90\n", "line 2"),
        ("0,1\n1,maybe\n", "line 2: 'maybe'"),
        ("0,1\n1,1\n1,0,1\n", "line 3 has 3"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, words):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(SemsenseError, match=words):
        read_trace(tmp_path / "a.csv")


@pytest.mark.parametrize("averaged", [1, 3, 100])
@pytest.mark.parametrize("share", [0, 0.3, 0.7])
def test_the_threshold_follows_the_noises_own_spread(tmp_path, averaged, share):
    rng = np.random.default_rng(0)
    on = rng.random((300, 20)) < share
    power_db = 10 * np.log10(rng.gamma(averaged, 1 / averaged, on.shape) + 100 * on) - 70
    (tmp_path / "a.csv").write_text(
        "".join(
            f"2026-01-02, 10:00:00.{i}, 2400000000, 2420000000, 1000000.00, 20, "
            + ", ".join(f"{value:.2f}" for value in row)
            + "\n"
            for i, row in enumerate(power_db)
        )
    )
    busy = read_trace(tmp_path / "a.csv")[0]
    assert busy[~on].mean() < 0.01 and busy[on].all()
