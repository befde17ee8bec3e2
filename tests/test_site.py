import shutil

import pytest

import support
from semsense.errors import SemsenseError
from semsense.models import SHIPPED
from semsense.receiver.encoder import Encoder
from semsense.site import Site

ONE = '[[receiver]]\nname = "a"\nx_m = 0\ny_m = 0\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("intervals = 1\n" + ONE, "unknown key 'intervals'"),
        (ONE.replace("y_m", "ym"), r"unknown key 'receiver\[1\].ym'"),
        ("[band]\nsample_rate = -1\n" + ONE, "band.sample_rate"),
        ("[area]\nx_m = [5, 0]\ny_m = [0, 5]\n" + ONE, "lower limit comes first"),
        (ONE.replace("= 0\n", "= nan\n", 1), "x_m"),
        (ONE + ONE, "two receivers are named 'a'"),
        (ONE + ONE.replace('"a"', '"b"').replace("= 0", "= 0.01"), "not degrees"),
        ('mode = "live"\n' + ONE + 'source = "a.cu8"', "cannot be live"),
        ("", "missing key 'receiver'"),
        ("model = \n", "line 1"),
        ("format = 2\n" + ONE, "format"),
        ('[link]\naddress = "tcp://0.0.0.0:5599"\n' + ONE, "beyond loopback"),
        ('[link]\naddress = "localhost"\n' + ONE, "tcp://HOST:PORT"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(SemsenseError, match=words):
        Site.load(tmp_path / "site.toml")


def test_a_file_from_windows_loads_with_safe_defaults(tmp_path):
    (tmp_path / "site.toml").write_bytes(b"\xef\xbb\xbf" + ONE.replace("\n", "\r\n").encode())
    site = Site.load(tmp_path / "site.toml")
    assert site.live and site.bounds_m == ((-250, 250), (-250, 250))
    assert site.link.address.startswith("tcp://127.0.0.1:")


def test_a_model_folder_is_relative_to_the_site_and_checked_by_hash(tmp_path):
    shutil.copytree(SHIPPED / "compact", tmp_path / "mine")
    site = Site.load(support.write_site(tmp_path, support.settings(model="mine")))
    assert site.open_model().digest == support.site().open_model().digest
    (tmp_path / "mine/encoder.onnx").write_bytes(b"other")
    with pytest.raises(SemsenseError, match="does not match the hash"):
        Encoder(site.open_model())
    with pytest.raises(SemsenseError, match="no model 'compct': give compact"):
        support.site(model="compct").open_model()
