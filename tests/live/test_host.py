"""Setting a host up: its USB, its radios' profiles, its services and its address."""

import os
import re
import shlex
import socket
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

import support
from semsense.cli import program
from semsense.doctor import usb
from semsense.errors import SemsenseError
from semsense.receiver import radio
from semsense.report import frame, keys
from semsense.report.subscriber import Subscriber
from semsense.report.uplinks import StreamUplink
from semsense.site import Site
from semsense.site.link import split_address
from semsense.site.receiver import Radio
from support import ROOT, wait_for

AIRSPY, USRP, RTLSDR = "1d50:60a1", "2500:0020", "0bda:2838"


def attach(top, number, usb_id, mode=0o666, **strings):
    device, node = top / f"sys/bus/usb/devices/1-{number}", top / f"dev/bus/usb/001/{number:03}"
    device.mkdir(parents=True)
    vendor, product = usb_id.split(":")
    fields = {"idVendor": vendor, "idProduct": product, "busnum": 1, "devnum": number} | strings
    for name, value in fields.items():
        (device / name).write_text(f"{value}\n")
    node.parent.mkdir(parents=True, exist_ok=True)
    node.touch()
    node.chmod(mode)
    return node


def findings(top):
    return "\n".join(f"{f.state} {f.what} -> {f.remedy}" for f in usb.check(top))


def test_an_airspy_without_a_group_gets_a_rule_that_serves_a_service(tmp_path, monkeypatch):
    attach(tmp_path, 2, AIRSPY, 0o600)
    rule = 'ATTR{idVendor}=="1d50", ATTR{idProduct}=="60a1", MODE="0660", GROUP="plugdev"'
    said = findings(tmp_path)
    assert re.search("warn Airspy.*would not be to a service", said) and rule in said
    monkeypatch.setattr(os, "access", lambda *_: False)
    said = findings(tmp_path)
    assert re.search("FAIL Airspy.*cannot be opened by this user", said) and rule in said


def test_a_radio_with_a_group_needs_only_that_group(tmp_path, monkeypatch):
    os.chown(attach(tmp_path, 2, AIRSPY, 0o660), -1, os.getgid() or 1)
    assert "ok Airspy" in findings(tmp_path)
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert re.search("FAIL Airspy.* -> sudo adduser", findings(tmp_path))


def test_a_usrp_needs_its_images(tmp_path, monkeypatch):
    monkeypatch.delenv("UHD_IMAGES_DIR", raising=False)
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    attach(tmp_path, 2, USRP)
    assert re.search("FAIL the USRP.*uhd-host.*uhd_images_downloader", findings(tmp_path))
    (tmp_path / "usr/share/uhd/images").mkdir(parents=True)
    (tmp_path / "usr/share/uhd/images/usrp_b200_fw.hex").touch()
    assert "FAIL" not in findings(tmp_path)


@pytest.mark.usefixtures("bus")
def test_doctor_sees_a_blog_v4_and_a_shared_serial_with_no_site(tmp_path):
    attach(tmp_path, 2, RTLSDR, serial="00000001", product="Blog V4")
    attach(tmp_path, 3, RTLSDR, serial="00000001", product="RTL2838UHIDIR")
    said = findings(tmp_path)
    assert re.search("FAIL .*Blog V4.* -> install librtlsdr 2.0", said)
    assert re.search("warn 2 RTL-SDRs have the serial 00000001.*rtl_eeprom", said)
    assert "no module" not in said


def sdrplay(sample_rate):
    """A source that answers as SoapySDRPlay3's code says, and the gains that it was given."""

    def span(low, high):
        return SimpleNamespace(minimum=lambda: low, maximum=lambda: high)

    source, gains, spans = MagicMock(), {}, {"IFGR": span(20, 59), "RFGR": span(0, 3)}
    source.getSampleRateRange.return_value = [span(2e6, 10e6)]
    source.getFrequencyRange.return_value = [span(1e3, 2e9)]
    source.getSampleRate.return_value, source.getFrequency.return_value = sample_rate, 446e6
    source.getBandwidth.return_value, source.listGains.return_value = 1.536e6, list(spans)
    source.getGainRange = lambda stage: spans[stage]
    source.setGain = lambda stage, value: gains.update({stage: value})
    source.getGain = lambda stage: gains[stage]
    return source, gains


def test_the_sdrplay_profile_fills_its_filter_and_counts_reductions_as_less_gain(tmp_path):
    support.semsense("init", tmp_path / "site.toml", "--radio", "sdrplay")
    site = Site.load(tmp_path / "site.toml")
    settings, rate = site.radio_of("north"), site.band.sample_rate
    source, gains = sdrplay(rate)
    radio.configure(source, settings, rate, 446e6)
    assert gains == {"IFGR": 40, "RFGR": 2} and not radio.narrow_filter(source, rate)
    assert Radio(gains={"IFGR": 30, "RFGR": 2}).total_gain_db == settings.total_gain_db + 10
    assert "only the middle 1.536 MHz of the band's 4" in radio.narrow_filter(source, 4e6)
    with pytest.raises(radio.Refused, match="more gain_db would be less gain; give gains"):
        radio.configure(source, Radio(gain_db=30).over(settings), rate, 446e6)


@pytest.mark.parametrize("role", ["receive", "fuse"])
def test_a_unit_keeps_the_dash_in_its_name(role):
    text = (ROOT / f"hardware/systemd/semsense-{role}@.service").read_text().replace("\\\n", "")
    specifiers = {"%i": "north-east", "%I": "north/east", "%S": "/var/lib", "%C": "/var/cache"}
    text = re.sub("%.", lambda match: specifiers[match[0]], text)
    _, name, *words = shlex.split(re.search("ExecStart=(.*)", text)[1])
    given = program().commands[name].make_context(name, words).params
    assert "north/east" not in text
    assert (given["name"] if role == "receive" else given["site_file"].stem) == "north-east"


def test_the_manual_holds_numpy_to_the_version_that_the_host_has():
    manual = (ROOT / "docs/start.md").read_text()
    ask = re.search("^numpy=.*", manual, re.M)[0].replace("/usr/bin/python3", sys.executable)
    pin = re.search(r'pip install WHEEL_OR_GIT_URL ("[^"]*")', manual)[1]
    said = support.run("sh", "-c", f"{ask}\necho {pin}").stdout
    assert said == f"numpy=={np.__version__.split('.')[0]}.*\n"


def named_host(folder, monkeypatch, **link):
    """A site whose address is this host's name, which Debian gives as 127.0.1.1."""
    monkeypatch.setattr(socket, "gethostbyname", lambda host: {"pi": "127.0.1.1"}.get(host, host))
    settings = support.settings("synthetic:", link={"address": "tcp://pi:0"} | link)
    return Site.load(support.write_site(folder, settings))


def test_a_node_at_its_own_name_can_be_reached_at_its_other_addresses(tmp_path, monkeypatch):
    site = named_host(tmp_path, monkeypatch)
    keys.make_keys(site.keys_folder, site.names)
    subscriber, key = Subscriber(site), keys.read_receiver_key(site.keys_folder, "rx1")
    uplink = StreamUplink(f"tcp://127.0.0.1:{split_address(subscriber.address)[1]}", key, True, 5)
    try:
        wait_for(lambda: (subscriber.receive(9), uplink.listen()) and uplink.connected, 60)
    finally:
        uplink.close(b"", 0)
        subscriber.close()
    assert subscriber.address.startswith("tcp://0.0.0.0:")


def test_a_link_without_keys_is_never_opened_wider_unasked(tmp_path, monkeypatch):
    with pytest.raises(SemsenseError, match=r"'pi' is 127.0.1.1.*link.bind"):
        Subscriber(named_host(tmp_path, monkeypatch, unencrypted=True))


def test_a_flood_names_its_receiver(caplog):
    subscriber = Subscriber(support.site("synthetic:", interval_s=0.1), "tcp://127.0.0.1:0")
    uplink = StreamUplink(subscriber.address, None, True, 5)

    def flooded():
        uplink.listen()
        for _ in range(200):
            uplink.send(frame.encode(frame.Kind.LATENTS, 2, 0, 0))
        subscriber.receive(256)
        return subscriber.dropped["flood"]

    try:
        wait_for(flooded)
    finally:
        uplink.close(b"", 0)
        subscriber.close()
    assert "receiver 'rx3' sends too many frames" in caplog.text
