from semsense.dashboard import moment


def test_only_an_emitter_alone_in_its_channel_gets_the_channels_modulation(monkeypatch):
    monkeypatch.setattr(moment, "channels_of", lambda _: ([1.0e6, 1.1e6, 1.2e6], 100e3))
    signals = [
        {"freq_hz": freq_hz, "bandwidth_hz": width_hz}
        for freq_hz, width_hz in ((1.0e6, 11e3), (1.08e6, 11e3), (1.12e6, 11e3), (1.2e6, 300e3))
    ]
    moment._add_modulations(signals, ["FM", "SSB", "QPSK"], None)
    assert [own.get("modulation") for own in signals] == ["FM", None, None, None]
