"""The library, as a researcher calls it."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import semsense
import support
import towns
from semsense.simulate.air import Air

TOWN = towns.town(
    [towns.station(1, 60e3, "QPSK"), towns.station(2, -40e3)], 250e3, [towns.USUAL] * 4
)
PLACES = [
    {"name": name, "x_m": x, "y_m": y}
    for name, (x, y) in zip("abcd", TOWN.receivers_m, strict=True)
]
SITE = semsense.Site(band={"center_hz": 446e6, "sample_rate": "250 kS/s"}, receiver=PLACES)
IQ = {
    name: np.concatenate([Air(TOWN).heard(r, i).iq for i in range(6)])
    for r, name in enumerate("abcd")
}


def test_arrays_in_and_typed_results_out():
    results = list(semsense.replay(SITE, iq=IQ))
    assert [r.interval for r in results] == list(range(6))
    assert towns.share_right(results, [60e3, -40e3]) == 1
    assert all(isinstance(e, semsense.Emitter) and e.track for e in results[-1].emitters)
    assert [semsense.Result.from_dict(r.to_dict()) for r in results] == results


def test_any_pieces_in_any_order_of_receivers_give_the_same():
    fusion, results = semsense.Fusion(SITE), []
    for name in "dbca":
        receiver = semsense.Receiver(SITE, name)
        for piece in np.array_split(IQ[name].astype(complex), 17):
            results += fusion.push(receiver.push(piece))
    assert results == list(semsense.replay(SITE, iq=IQ))


def test_a_receiver_without_samples_is_an_erasure():
    results = list(semsense.replay(SITE, iq={"a": IQ["a"], "c": IQ["c"][:75_000]}))
    assert [r.receivers for r in results] == [("a", "c")] * 3 + [("a",)] * 3


def test_the_library_gives_what_the_command_gives(simulated):
    lines = support.json_lines(support.semsense("run", simulated / "site.toml").stdout)
    results = list(semsense.replay(simulated / "site.toml"))
    assert [r.time for r in results] == [line["time"] for line in lines]
    ours, theirs = (
        [e.x_m for r in results for e in r.emitters],
        [e["x_m"] for line in lines for e in line["emitters"]],
    )
    np.testing.assert_allclose(ours, theirs, atol=1)


def test_signals_are_found_in_an_array_as_in_a_file(tmp_path):
    path = support.write_sigmf(
        tmp_path / "a", IQ["d"], rate=250e3, captures=[{"sample_start": 0, "frequency": 446e6}]
    )
    signals = semsense.find_signals(IQ["d"], sample_rate=250e3, center_hz=446e6)
    assert signals == semsense.find_signals(path)
    assert any(s.modulation == "QPSK" and abs(s.freq_hz - 446.06e6) < 2e3 for s in signals)


def test_a_result_plots_itself():
    axes = list(semsense.replay(SITE, iq=IQ))[-1].plot(Figure().subplots())
    assert len(axes.lines) == 6 and {text.get_text() for text in axes.texts} > set("abcd")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: semsense.Site(band={"centre": 1}, receiver=PLACES), "unknown key 'band.centre'"),
        (lambda: semsense.replay(SITE, iq={"e": IQ["a"]}), "no receiver 'e'"),
        (lambda: semsense.replay(SITE, iq={"a": IQ["a"].real}), "complex numbers, not float32"),
        (lambda: semsense.replay(SITE, iq={"a": IQ["a"][:99]}), "less than interval_s"),
        (lambda: semsense.replay(SITE), "give its samples in iq"),
        (lambda: semsense.Fusion(SITE).push(["text"]), "list of bytes"),
        (lambda: semsense.find_signals(IQ["a"]), "needs its sample_rate"),
    ],
)
def test_bad_input_is_named_at_once(call, words):
    with pytest.raises(semsense.SemsenseError, match=words):
        call()
