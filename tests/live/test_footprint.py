"""What a live receiver loads, through the rig that `semsense bench` times it on."""

import re
from pathlib import Path

from semsense.bench.live import rig


def test_a_receiver_reports_without_numba(tmp_path):
    with rig("rtlsdr", 250e3, 0.2) as radio:
        with radio.receiving(NUMBA_CACHE_DIR=str(tmp_path)) as process:
            libraries = Path(f"/proc/{process.pid}/maps").read_text()
        assert radio.stock().own_mb > 0
    assert "librtlsdrSupport" in libraries and "/onnxruntime/" in libraries
    assert "/numba/" not in libraries
    # pyFFTW itself imports scipy.fft, and with it scipy.special.
    assert set(re.findall(r"/scipy/([a-z]\w*)/", libraries)) <= {"fft", "fftpack", "special"}
    assert not list(tmp_path.iterdir())
