"""What a reader brings to the manual's samples: small files, made in the working directory."""

import functools
import shutil
from pathlib import Path

import numpy as np
import tomlkit

import semsense
import support
import towns
from live import air
from semsense.fusion.node import FusionNode
from semsense.fusion.report_log import LogWriter
from semsense.geo import Origin
from semsense.simulate.air import Air, Town
from semsense.simulate.files import write_site
from semsense.simulate.scenes import path_gain_db

ORIGIN = Origin(lat=51.4795, lon=-0.001)  # the manual's beacon
PLACES = {"north": (0, 900), "east": (900, 0), "south": (0, -900), "west": (-900, 0)}
RATE, CENTER_HZ, WALKER_HZ, START_S = 250e3, 446.2e6, 446.25e6, 1_800_000_000
TURNS = np.linspace(0, 12, 30)
WALK = 60 * (TURNS + 1)[:, None] * np.c_[np.cos(TURNS), np.sin(TURNS)]


def settings(source="synthetic:"):
    return {
        "band": {"center_hz": CENTER_HZ, "sample_rate": RATE},
        "receiver": [
            {"name": name, **ORIGIN.degrees(*place), "source": source}
            for name, place in PLACES.items()
        ],
    }


def site():
    if not Path("site.toml").exists():
        support.write_site(Path(), settings() | {"history": "history.sqlite"})


def keyed_site():
    """On loopback, which asks for keys only if it is told to."""
    support.write_site(Path(), settings() | {"link": {"keys": "keys"}})


def free_ports():
    """No sample may knock at the default port, where the host may have a node of its own."""
    for path in (*Path().glob("*.toml"), *Path().glob("*/*.toml")):
        values = tomlkit.parse(path.read_text())
        if "receiver" in values:
            link = values.setdefault("link", {})
            if link.get("address", "").endswith(":5599") or "address" not in link:
                link["address"] = support.free_address()
                path.write_text(tomlkit.dumps(values))


def saved_run():
    results = semsense.replay(semsense.Site(**settings("synthetic:intervals=3")))
    Path("run.jsonl").write_text("".join(f"{support.strict_json(r.to_dict())}\n" for r in results))


def simulated(folder, kind):
    write_site(Path(folder), seed=0, receivers=4, intervals=3, kind=kind)


def dongle():
    """Plugs in a stand-in for an RTL-SDR. The `bus` is the working directory."""
    air.heard(air.POSITIONS[0], 2.4e6, 1).tofile("dongle.cf32")
    air.plug(Path(), "dongle", "00000001")


def report_log(name, places):
    """Of a transmitter that is at each of these places for a second."""
    whole = semsense.Site(**settings())
    log = LogWriter(Path(name), whole, "overwrite")
    node = FusionNode(whole.replayed(), log)
    receivers = [semsense.Receiver(whole.replayed(), own) for own in PLACES]
    at_m, flaws = np.array(list(PLACES.values()), float), [towns.USUAL] * len(PLACES)
    for step, place in enumerate(places):
        walker = towns.station(1, WALKER_HZ - CENTER_HZ, "QPSK", 25, tuple(place))
        heard = Air(Town(0, at_m, [walker], flaws, RATE, CENTER_HZ))
        for number, receiver in enumerate(receivers):
            receiver.set_time(START_S + step)
            list(node.push(receiver.push(heard.heard(number, step).iq), 0))
    node.flush(0)
    log.close()


def walk():
    report_log("walk.log", WALK)
    shutil.copy("walk.log", "old.log")
    support.write_gpx(Path("walk.gpx"), ORIGIN, WALK)


def tables():
    for name in ("site.cal", "site-coverage.png"):  # a walk's; a reader does one or the other
        Path(name).unlink(missing_ok=True)
    rng = np.random.default_rng(0)
    for names, count in (("readings transmitters", 60), ("new new-transmitters", 5)):
        readings, truth = ["sample,receiver,x_m,y_m,power_db"], ["sample,x_m,y_m"]
        for sample, place in enumerate(rng.uniform(-900, 900, (count, 2))):
            truth.append(f"{sample},{place[0]:.1f},{place[1]:.1f}")
            for name, (x_m, y_m) in PLACES.items():
                power_db = path_gain_db(np.hypot(*place - (x_m, y_m))) + rng.normal(-70, 2)
                readings.append(f"{sample},{name},{x_m},{y_m},{power_db:.1f}")
        for name, rows in zip(names.split(), (readings, truth), strict=True):
            Path(f"{name}.csv").write_text("\n".join(rows))


def recordings():
    made = towns.town([towns.station(1, 60e3, "QPSK")], RATE, [towns.USUAL])
    iq = Air(made).heard(0, 0).iq.astype(np.complex64)
    (iq.view(np.float32) * 127 + 127.5).astype(np.uint8).tofile("g001_433.92M_250k.cu8")
    (iq.view(np.float32) * 32767).astype("<i2").tofile("capture.bin")
    support.write_sigmf(Path("a"), iq, rate=RATE)


def sweeps():
    """As rtl_power writes them."""
    powers_db = -60 + 20 * (np.random.default_rng(0).random((60, 10)) < 0.3)
    Path("sweep.csv").write_text(
        "".join(
            f"2027-01-15, 08:00:{second:02}, 868000000, 869000000, 100000, 64, "
            f"{', '.join(map(str, row))}\n"
            for second, row in enumerate(powers_db)
        )
    )


def recipe():
    shutil.copy(support.ROOT / "models/light-rate/recipe.toml", "my-recipe.toml")


# Each is called once on a page, before the first step that has this text.
NEEDS = {
    "semsense run site.toml": site,
    "semsense fuse site.toml": site,
    "semsense doctor site.toml --plot": site,
    "semsense view site.toml": site,
    "semsense view site.toml run.jsonl": saved_run,
    "semsense keys site.toml": keyed_site,
    "# from `semsense simulate sim`": functools.partial(simulated, "sim", "reference"),
    "from `semsense simulate town ": functools.partial(simulated, "town", "town"),
    "semsense doctor radio.toml": dongle,
    "semsense calibrate walk.log": walk,
    "semsense calibrate beacon.log": functools.partial(report_log, "beacon.log", [(0, 0)] * 12),
    "semsense calibrate readings.csv": tables,
    "semsense scan": recordings,
    "sweep.csv": sweeps,
    "my-recipe.toml": recipe,
}
