"""The modulation classes."""

FAMILIES = {
    "OOK": "ask",
    "4ASK": "ask",
    "BPSK": "psk",
    "QPSK": "psk",
    "8PSK": "psk",
    "16QAM": "qam",
    "64QAM": "qam",
    "2FSK": "fsk",
    "4FSK": "fsk",
    "OFDM": "ofdm",
    "AM": "am",
    "SSB": "am",
    "FM": "fm",
    "chirp": "chirp",
    "carrier": "carrier",
    "unknown": "unknown",  # trained on noise, and on signals that collide
}
CLASSES = tuple(FAMILIES)
UNKNOWN = "unknown"
