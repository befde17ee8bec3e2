"""Whether a site's sources, calibration, keys and link work from this host."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from semsense.doctor import delivery, keeping, sweeping, timing
from semsense.doctor.finding import Finding, run_briefly
from semsense.errors import SemsenseError
from semsense.fusion.knowledge import Knowledge
from semsense.inputs import open_model
from semsense.receiver.devices import check_distinct
from semsense.receiver.receiver import Receiver
from semsense.report import keys
from semsense.report.uplinks import StreamUplink
from semsense.site import Site

_LINK_WAIT_S = 2.0
_RADIO_WAIT_S = 300.0  # beside the measurement; a small host may have kernels to compile


def check(path: Path, names: list[str], test_alert: bool = False) -> Iterator[Finding]:
    try:
        site = Site.load(path)
        open_model(site)
        for name in names:
            site.number(name)
    except SemsenseError as error:
        yield Finding(
            "FAIL", str(error), "correct the site file; `semsense init` writes an example"
        )
        return
    yield Finding(
        "ok", f"{path}: {len(site.names)} receivers, {'live' if site.live else 'a replay'}"
    )
    if not names:
        yield from _tried(lambda: _fusion(site))
        yield from _tried(lambda: keeping.stations(site))
        yield from _tried(lambda: keeping.history(site))
        yield from sweeping.check(site)
        yield from _tried(lambda: timing.check(site))
    if test_alert or not names:
        yield from _tried(lambda: keeping.alerts(site, test_alert))
    try:
        check_distinct(site, names or site.names)
    except SemsenseError as error:
        what, _, remedy = str(error).partition("; ")
        elsewhere = "if they are on separate hosts, name this host's after the site file; if not, "
        yield Finding("FAIL", what, remedy) if names else Finding("warn", what, elsewhere + remedy)
    for name in names or site.names:
        yield from _tried(lambda name=name: _receiver(site, path, name))  # type: ignore[misc]
    if site.live:
        yield from _tried(lambda: _link(site, names))


def _tried(checks: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    try:
        yield from checks()
    except SemsenseError as error:
        yield Finding("FAIL", str(error))


def _fusion(site: Site) -> Iterator[Finding]:
    known = Knowledge(site)
    if known.prior.in_band and not known.uncalibrated:
        yield Finding("ok", "the calibration holds for every receiver")
    for name, why in known.uncalibrated.items():
        yield Finding(
            "warn", f"receiver '{name}' {why}", "put it back as it was, or calibrate again"
        )
    if known.layout.placed.sum() < 3:
        yield Finding(
            "warn",
            "fewer than three receivers have a position",
            "they can count emitters, but hardly locate them",
        )


def _receiver(site: Site, path: Path, name: str) -> Iterator[Finding]:
    Receiver(site, name)
    if not site.receivers[site.number(name)].driver:
        yield Finding("ok", f"receiver '{name}': its source suits the model")
        return
    seconds = _RADIO_WAIT_S + 2 * delivery.intervals_in(site) * site.interval_s
    works, said = run_briefly(
        sys.executable, "-m", "semsense.cli.probe", str(path), name, seconds=seconds
    )
    last = said.rpartition("\n")[2]
    if works:
        yield from delivery.Delivery(**json.loads(last)).findings(name, site.radio_of(name))
    elif last.startswith(f"receiver '{name}'"):
        what, _, remedy = last.partition("; ")
        yield Finding("FAIL", what, remedy)
    else:
        yield Finding("FAIL", f"receiver '{name}': its driver crashed or hung: {last}")


def _link(site: Site, names: list[str]) -> Iterator[Finding]:
    link, folder, key = site.link, site.keys_folder, None
    name = (names or site.names)[0]
    if link.needs_keys() or any(r.datagrams for r in site.receivers):
        for other in names:
            keys.read_receiver_key(folder, other)
        if not names:
            admitted = keys.read_key(keys.fusion_file(folder), keys.FusionKey).receivers
            for other in (n for n in site.names if not admitted.get(n)):
                yield Finding(
                    "warn",
                    f"receiver '{other}' has no key that is admitted",
                    f"semsense keys SITE --renew {other}",
                )
        yield Finding("ok", "the keys are in place")
        if link.needs_keys():
            if not keys.receiver_file(folder, name).exists():
                return  # the fusion node's host, which has no key to knock with
            key = keys.read_receiver_key(folder, name)
    elif link.unencrypted:
        yield Finding(
            "warn",
            "anyone on the network can read and forge reports",
            "remove link.unencrypted, and run `semsense keys`",
        )
    uplink, until_s = (
        StreamUplink(link.address, key, True, link.deadline_s),
        time.monotonic() + _LINK_WAIT_S,
    )
    beacon_s = None
    while beacon_s is None and time.monotonic() < until_s:
        beacon_s = uplink.listen(100)
    lag_s, connected = time.time() - (beacon_s or 0), uplink.connected
    uplink.connected = False  # it has nothing to say on leaving
    uplink.close(b"", 0)
    if not connected:
        remedy = "start `semsense fuse` there, and check the firewall and keys; `semsense run` needs none"
        refusing = f", or it refuses the key of '{name}'" if key else ""
        yield Finding("warn", f"no fusion node answers at {link.address}{refusing}", remedy)
    elif beacon_s and abs(lag_s) > 0.1 * site.interval_s + 0.1 * (lag_s > 0):
        yield Finding(
            "warn", f"this clock seems {lag_s:+.3f} s from the fusion node's", "set both by NTP"
        )
    else:
        yield Finding("ok", f"the fusion node answers at {link.address}")
