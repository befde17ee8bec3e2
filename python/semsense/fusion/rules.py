"""Where a plain rule judges a candidate more surely than the set decoder does."""

from collections.abc import Iterable

import numpy as np

from semsense import bands
from semsense.bands import TONE_HZ
from semsense.dsp.jit import kernel
from semsense.dsp.sorting import order
from semsense.fusion.candidates import WHOLE, Candidates, Heard
from semsense.fusion.carrier import SAME_OFFSET_HZ
from semsense.fusion.ledger import KEYED, is_steady_tone
from semsense.values import RISEN, Records

_TOGETHER = 2  # intervals within which a jammer begins at every receiver
_SIDEBAND = 4.0  # tens of dB below its parent
_PRODUCT = 1.5  # likewise, at least
_FOLLOWS_DB, _TONES_APART_HZ = 3.0, 300.0
_MOVED_HZ = 1200.0
_DRIVEN = 0.3  # an intercept of 33 dB over the noise; no radio's is lower
_PLAIN, _PROVEN, _PROVEN_HZ = 0.9, 0.95, 1e3
_MANY, _UNEVEN = 4, 1.2  # receivers; and a spread of levels, in fives of dB
_PLAIN_TONE_DB = 44.0  # over the noise in 1 Hz; at this level, any modulation would show
_SAME_BAND = 0.45


def overrule(confidence: np.ndarray, found: Candidates, heard: Heard) -> None:
    """Changes `confidence`, which has a value for each candidate."""
    signals, table, count = heard.signals, found.table, len(found.table)
    receivers = (heard.states["reports"] > 0).sum()
    confidence[:] = np.maximum(confidence, _PLAIN * _is_plain(found, heard, receivers))
    for c in np.unique(found.owners[signals["confidence"] == RISEN]):
        own = signals[found.owners == c]
        if (own["confidence"] == RISEN).mean() >= 0.5:
            confidence[c] = _jammed(own["run"], receivers)

    def everywhere(sign: np.ndarray) -> np.ndarray:
        return np.bincount(found.owners, ~sign, count) == 0

    signs, states = heard.signs, heard.states[signals["receiver"]]
    steady_tone = is_steady_tone(signals)
    # A spur beside one receiver's DC offset moves or widens it.
    on_dc = steady_tone & (np.abs(signals["freq_hz"] - states["center_hz"]) < _TONES_APART_HZ)
    offsets, lively = (np.bincount(found.owners, own, count) for own in (on_dc, ~steady_tone))
    confidence[(offsets > table["witnesses"] / 2) & (lively < 2)] = 0
    # Spurs meet by chance, but seldom three of them, and to a few hundred Hz.
    agrees = np.abs(signals["tuned_hz"] - table["freq_hz"][found.owners]) < _TONES_APART_HZ
    few = np.bincount(found.owners, agrees, count) < min(3, receivers // 2 + 1)
    confidence[everywhere(steady_tone) & few] = 0
    # Two spurs side by side look like a signal, and another receiver's spur is no second witness to it.
    always = everywhere(signals["absent"] < KEYED) & (table["witnesses"] == 2) & (receivers > 3)
    plain_tone = steady_tone & (signals["power_db"] > _PLAIN_TONE_DB)
    confidence[always & (lively == 1) & (np.bincount(found.owners, plain_tone, count) == 1)] = 0
    if steady_tone.sum() > 1:
        spurs = np.bincount(found.owners[steady_tone], _shared_spurs(signals[steady_tone]), count)
        confidence[spurs > table["witnesses"] / 2] = 0
    # Every radio and transmitter has faint sidebands, at offsets of its own.
    confidence[everywhere(signs["twinned"] >= _SIDEBAND)] = 0

    # What only an overdriven receiver or two hear, where their strong signals would mix, is their own.
    overdriven = everywhere((signs["mix_fit"] > 0.5) & (signs["intercept"] > _DRIVEN))
    confidence[overdriven & (table["witnesses"] <= min(2, receivers // 3))] = 0
    # Radios of one make mix strong signals alike: the product keys with them, and follows their cube.
    mixed = everywhere((signs["mix_fit"] > 0.3) & (signs["mixed"] > _PRODUCT))
    for c in np.flatnonzero(mixed & (confidence > 0)):
        own = found.owners == c
        spread_db, cubed_spread_db = (
            signals["power_db"][own].std(),
            20 * signs["intercept"][own].std(),
        )
        follows = own.sum() > 3 and cubed_spread_db < min(spread_db / 3, _FOLLOWS_DB)
        confidence[c] *= not (follows or signs["mix_keyed"][own].mean() > 0.5)

    # A receiver that finds one signal twice makes a second candidate on top of the first.
    listed = np.flatnonzero(confidence > 0.5)
    _drop_doubles(table[listed], listed, confidence)


def vouch(confidence: np.ndarray, table: Records, proven_hz: Iterable[float]) -> None:
    """The strongest candidate on each of these frequencies is real, whatever it looks like."""
    for freq_hz in proven_hz:
        near = np.abs(table["freq_hz"] - freq_hz) <= np.maximum(table["width_hz"] / 4, _PROVEN_HZ)
        if near.any():
            c = np.argmax(table["weight"] * near)
            confidence[c] = max(confidence[c], _PROVEN)


def _is_plain(found: Candidates, heard: Heard, receivers: int) -> np.ndarray:
    """Many receivers are sure of a signal, which stands by itself and bears no suspicion.

    It is modulated, or else its levels differ by more than those of one make's spur do.
    """
    signals, signs, wholes = heard.signals, heard.signs, found.wholes.view(WHOLE)[:, 0]
    uneven = (wholes["spread"] > _UNEVEN) & (found.table["witnesses"] >= _MANY)
    from_dc_hz = np.abs(signals["freq_hz"] - heard.states["center_hz"][signals["receiver"]])
    carrier = uneven[found.owners] & (from_dc_hz > bands.BLUR_HZ)
    sure = (signals["confidence"] > 0.9) & ((signals["width_hz"] > TONE_HZ) | carrier)
    for name in ("mirror_fit", "mix_fit", "clip_fit", "inside", "twinned"):
        sure &= signs[name] < 0.1
    enough = min(max(3, receivers / 2), _MANY)
    return (wholes["rival_near"] < 0.3) & (np.bincount(found.owners, sure, len(wholes)) >= enough)


def _jammed(runs: np.ndarray, receivers: int) -> float:
    """Noise that rises at several receivers at once is an emitter. At one, it is that one's neighbour."""
    together = (np.abs(runs - runs[:, None]) <= _TOGETHER).sum(1).max()
    if together >= min(3, receivers) or 2 <= together >= receivers / 2:
        return 0.95
    return 0.3 if len(runs) > 1 else 0.0


@kernel()
def _shared_spurs(tones: Records) -> np.ndarray:
    """Radios of one make have a spur at one offset, whereas their tuning errors move a carrier."""
    rising, shared = order(tones.freq_hz, 1.0), np.zeros(len(tones))
    for at, i in enumerate(rising):
        for k in rising[at + 1 :]:
            if tones[k].freq_hz - tones[i].freq_hz > SAME_OFFSET_HZ:
                break
            if abs(tones[k].tuned_hz - tones[i].tuned_hz) > _MOVED_HZ:
                shared[i] = shared[k] = 1
    return shared


@kernel()
def _drop_doubles(table: Records, rows: np.ndarray, confidence: np.ndarray) -> None:
    for i in range(len(table)):
        for k in range(i):
            a, b = table[i], table[k]
            if bands.alike(a.freq_hz, a.width_hz, b.freq_hz, b.width_hz) > _SAME_BAND:
                confidence[rows[i if a.weight < b.weight else k]] = 0
