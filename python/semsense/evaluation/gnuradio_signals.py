"""Test signals from GNU Radio's own modulators and channel model. Training never sees them."""

from typing import Any

import numpy as np
from gnuradio import analog, blocks, channels, digital, fft, filter, gr

from semsense import dsp
from semsense.simulate.impairments import Example

_AUDIO_RATE, _QUAD_RATE = 16_000, 64_000


def draw_example(
    rng: np.random.Generator, name: str, snr_db: float, samples: int = 16_384
) -> Example:
    chain, bandwidth = _transmitter(rng, name)
    clean = dsp.unit_power(_run(chain, samples + 3000)[2000:])
    offset = rng.uniform(-1, 1) * (0.45 - bandwidth) / 2
    noise_power = 10 ** (-snr_db / 10) / bandwidth
    taps = np.array([1, *(0.15 * dsp.noise(rng, 3))])
    channel = channels.channel_model(
        noise_power**0.5,
        offset,
        1 + rng.uniform(-5e-5, 5e-5),
        (taps / np.linalg.norm(taps)).tolist(),
        int(rng.integers(1, 2**30)),
    )
    iq = _run([blocks.vector_source_c(clean), channel], samples)
    return Example(iq, max(offset - bandwidth, -0.5), min(offset + bandwidth, 0.5), noise_power)


def _run(chain: list[Any], samples: int) -> np.ndarray:
    flowgraph, sink = gr.top_block(), blocks.vector_sink_c()
    flowgraph.connect(*chain, blocks.head(gr.sizeof_gr_complex, samples), sink)
    flowgraph.run()
    return np.array(sink.data(), np.complex64)


def _transmitter(rng: np.random.Generator, name: str) -> tuple[list[Any], float]:
    """Blocks in a row, and about how much of the band their signal takes."""
    data = blocks.vector_source_b(rng.integers(256, size=8000).tolist(), True)
    sps = int(rng.choice([4, 5, 8]))
    constellations = {
        "OOK": lambda: digital.constellation_calcdist([0, 1], [], 1, 1),
        "4ASK": lambda: digital.constellation_calcdist([0, 1, 2, 3], [], 1, 1),
        "BPSK": digital.constellation_bpsk,
        "QPSK": digital.constellation_qpsk,
        "8PSK": digital.constellation_8psk,
        "16QAM": digital.constellation_16qam,
        "64QAM": lambda: digital.qam.qam_constellation(64),
    }
    if name in constellations:
        rolloff = rng.uniform(0.25, 0.5)
        return [
            data,
            digital.generic_mod(constellations[name]().base(), False, sps, True, rolloff),
        ], 1.15 / sps
    if name == "2FSK":
        index = rng.choice([0.5, 0.7, 1.0])
        return [data, digital.gfsk_mod(sps, np.pi * index / sps, rng.choice([0.3, 0.5, 1.0]))], (
            0.6 + index
        ) / sps
    if name == "4FSK":
        index = rng.choice([0.27, 0.5, 1.0])
        levels = [
            blocks.packed_to_unpacked_bb(2, gr.GR_MSB_FIRST),
            digital.chunks_to_symbols_bf([-3, -1, 1, 3]),
        ]
        held = blocks.repeat(gr.sizeof_float, 2 * sps)
        return [data, *levels, held, analog.frequency_modulator_fc(np.pi * index / (2 * sps))], (
            0.3 + 1.5 * index
        ) / sps
    if name == "OFDM":
        packets = blocks.stream_to_tagged_stream(1, 1, 96, "packet_length")
        modulator = digital.ofdm_tx(bps_payload=int(rng.integers(1, 4)))
        return [data, packets, modulator, filter.rational_resampler_ccc(2, 1)], 0.41
    if name == "chirp":
        sweep = analog.sig_source_f(1, analog.GR_SAW_WAVE, 1 / rng.uniform(200, 4000), 2, -1)
        return [sweep, analog.frequency_modulator_fc(np.pi * 0.25)], 0.25
    if name == "carrier":
        return [analog.sig_source_c(1, analog.GR_COS_WAVE, rng.uniform(-0.01, 0.01), 1)], 0.1
    sound = blocks.vector_source_f(_sound(rng).tolist(), True)
    if name == "FM":
        return [
            sound,
            analog.nbfm_tx(_AUDIO_RATE, _QUAD_RATE, max_dev=rng.choice([2500, 5000])),
        ], 0.2
    faster = filter.rational_resampler_fff(2, 1)
    if name == "AM":
        return [
            sound,
            faster,
            blocks.multiply_const_ff(rng.uniform(0.5, 0.95)),
            blocks.add_const_ff(1),
            blocks.float_to_complex(),
        ], 0.2
    return [
        sound,
        filter.hilbert_fc(129, fft.window.WIN_HAMMING),
        blocks.rotator_cc(-2 * np.pi * 0.1),
    ], 0.2


def _sound(rng: np.random.Generator) -> np.ndarray:
    """A few tones from 300 to 3,000 Hz that swell and fade, and a little hiss."""
    time = np.arange(2 * _AUDIO_RATE) / _AUDIO_RATE
    count = (rng.integers(3, 8), 1)
    swell = 1 + np.sin(2 * np.pi * (rng.uniform(1, 6, count) * time + rng.random(count)))
    sound = (swell * np.sin(2 * np.pi * rng.uniform(300, 3000, count) * time)).sum(0)
    sound += 0.1 * np.convolve(rng.standard_normal(len(time)), np.hanning(7), "same")
    return sound / np.abs(sound).max()
