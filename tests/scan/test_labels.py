"""A user's labelled SigMF recordings, and a classifier fine-tuned on them."""

import csv
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import semsense
from semsense import dsp
from semsense.cli import main
from semsense.errors import SemsenseError
from semsense.scan.labels import Labelled, Mark, _draw_held_out, read_and_split, read_labelled
from semsense.sensing.classifier import Classifier
from semsense.simulate.crowded import Placed, place

RATE, CENTER_HZ, SAMPLES, BURST = 1e6, 433e6, 1 << 16, 12_000
# Two of the names would be a formula, if a spreadsheet or a plot read them.
KINDS = {"=doorbell": "OOK", r"meter $\x$ é": "2FSK", "camera | 2": "OFDM"}


def write(path, iq, notes, **whole):
    iq.astype(np.complex64).tofile(path.with_suffix(".sigmf-data"))
    meta = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": RATE}
        | {f"core:{key}": value for key, value in whole.items()},
        "captures": [{"core:sample_start": whole.get("offset", 0), "core:frequency": CENTER_HZ}],
        "annotations": [{f"core:{key}": value for key, value in note.items()} for note in notes],
    }
    path.with_suffix(".sigmf-meta").write_text(json.dumps(meta))
    return path.with_suffix(".sigmf-meta")


def noise(seed=0):
    return dsp.noise(np.random.default_rng(seed), SAMPLES)


def band(seed, kinds):
    """A burst of each kind, one after another, and their annotations."""
    rng, iq, notes = np.random.default_rng([seed, 1]), noise(seed), []
    for i, (label, modulation) in enumerate(kinds.items()):
        first, offset, width = 2000 + 15_000 * i, 0.2 * i - 0.33, rng.uniform(0.06, 0.1)
        iq[first : first + BURST] += place(rng, Placed(modulation, 0, BURST, offset, width, 22))
        low_hz, high_hz = (CENTER_HZ + (offset + side * width) * RATE for side in (-0.6, 0.6))
        notes.append(
            {
                "label": label,
                "sample_start": first,
                "sample_count": BURST,
                "freq_lower_edge": low_hz,
                "freq_upper_edge": high_hz,
            }
        )
    return iq, notes


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("tuned")
    for seed in range(8):
        write(folder / f"take{seed}", *band(seed, KINDS))
    words = ["train", "amc", str(folder), "--out", str(folder / "model"), "--steps", "100"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("semsense.training.cuts._FEWEST_CUTS", 60)
        patch.setattr("semsense.training.own_classes._SIMULATED", 400)
        assert main(words) == 0
    return folder / "model"


def test_accuracy_is_on_whole_recordings_that_were_held_out(tuned):
    rows = list(csv.DictReader((tuned / "scores/classes.csv").read_text().splitlines()))
    assert (rows[-1]["learned from"], rows[-1]["held out"], rows[-1]["signals"]) == ("6", "2", "6")
    assert min(float(rows[-1][key]) for key in ("right %", "right in a scan %")) > 80
    assert 0 < float(rows[-1]["cumulants right %"]) <= 100
    held = [json.loads(line) for line in (tuned / "scores/records.jsonl").read_text().splitlines()]
    assert not any(r["recording"] in (tuned / "recipe.toml").read_text() for r in held)


def test_a_scan_gives_the_users_names_and_leaves_strangers_unknown(tuned, tmp_path, capsys):
    iq = band(99, KINDS | {"stranger": "chirp"})[0]
    signals = semsense.find_signals(iq, RATE, model=tuned)
    strongest = sorted(sorted(signals, key=lambda s: s.energy)[-4:], key=lambda s: s.start_s)
    assert [s.modulation for s in strongest] == [*KINDS, "unknown"]
    usual = semsense.find_signals(iq, RATE)
    assert [(s.freq_hz, s.family) for s in signals] == [(s.freq_hz, s.family) for s in usual]
    path, plot = write(tmp_path / "a", iq, []), tmp_path / "a.png"
    assert main(["scan", str(path), "--model", str(tuned), "--plot", str(plot)]) == 0
    assert r"camera \| 2" in capsys.readouterr().out


def test_what_needs_the_usual_classes_refuses_the_model(tuned, capsys):
    with pytest.raises(SemsenseError, match="classes of its own"):
        Classifier(tuned)
    assert main(["train", str(tuned), str(tuned.parent), "--out", str(tuned / "again")]) == 1
    assert "has been fine-tuned" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("note", "whole"),
    [
        ({"freq_lower_edge": 433.1e6, "freq_upper_edge": 433.2e6}, {}),
        ({"freq_lower_edge": 433.2e6, "freq_upper_edge": 433.1e6, "label": " a\n b "}, {}),
        ({"freq_lower_edge": 1e5, "freq_upper_edge": 2e5, "sample_count": 1e9}, {}),
        ({"freq_lower_edge": 1e5, "freq_upper_edge": 2e5, "sample_start": 7100}, {"offset": 7000}),
    ],
)
def test_annotations_as_writers_give_them(tmp_path, note, whole):
    path = write(tmp_path / "a", noise(), [{"label": "a b", "sample_start": 100} | note], **whole)
    (read,) = read_labelled([path, path.with_suffix(".sigmf-data"), tmp_path])
    assert read.marks == [Mark("a b", 100, SAMPLES - 100, 0.1, 0.2, CENTER_HZ)]


def test_annotations_count_from_the_file_where_its_captures_do(tmp_path):
    path = write(tmp_path / "a", noise(), [{"label": "a", "sample_start": 7100}])
    meta = json.loads(path.read_text())
    meta["global"]["core:offset"] = 7000
    path.write_text(json.dumps(meta))
    assert [mark.first for mark in read_labelled([path])[0].marks] == [7100]


@pytest.mark.parametrize(
    ("note", "cause"),
    [
        ({"comment": "a"}, "core:label"),
        ({"label": "Unknown"}, "core:label"),
        ({"label": "a", "sample_count": 10}, "core:label"),
        ({"label": "a", "sample_start": SAMPLES}, "annotation 1 starts after"),
        ({"label": "a", "sample_start": "soon"}, "core:sample_start"),
        ({"label": "a", "freq_lower_edge": 868e6, "freq_upper_edge": 869e6}, "outside the band"),
    ],
)
def test_bad_annotations_are_named(tmp_path, note, cause):
    with pytest.raises(SemsenseError, match=cause):
        read_and_split([write(tmp_path / "a", noise(), [note])], [], 0)


def test_a_copy_of_a_recording_held_out_is_not_learned_from(tmp_path):
    paths = [write(tmp_path / f"{n}", noise(n), [{"label": name}]) for n, name in enumerate("Aa")]
    for suffix in (".sigmf-meta", ".sigmf-data"):
        shutil.copy(paths[1].with_suffix(suffix), tmp_path / f"copy{suffix}")
    learned, held = read_and_split([tmp_path], [paths[1]], 0)
    assert ([r.path for r in learned], [r.labels for r in held]) == (paths[:1], [{"A"}] * 2)


@given(st.lists(st.sets(st.sampled_from("abcd"), min_size=1), max_size=12), st.integers(0, 9))
def test_every_class_keeps_a_recording_to_learn_from(labels, seed):
    recordings = [
        Labelled(None, None, [Mark(name, 0, 1, 0, 1, 0) for name in names], 0, str(number))
        for number, names in enumerate(labels)
    ]
    held = _draw_held_out(recordings, seed)
    kept = [r.labels for r in recordings if r.fingerprint not in held]
    assert set().union(*kept) == set().union(*labels)
    assert held or not any(labels.count(names) > 1 for names in labels)
