"""`semsense init` and `keys`."""

import argparse
import shlex
from importlib.resources import files
from string import Template

from semsense.errors import SemsenseError
from semsense.files import check_target, replace_text
from semsense.report import keys
from semsense.site import Site
from semsense.site.receiver import profiles

_PLACES = {
    "north": (51.4865, 0.001),
    "east": (51.4805, 0.0125),
    "south": (51.473, 0.005),
    "west": (51.4765, -0.0115),
    "middle": (51.4795, -0.001),
}


def init(args: argparse.Namespace) -> None:
    if args.radio and args.radio not in profiles():
        raise SemsenseError(f"no profile '{args.radio}'; there are {', '.join(profiles())}")
    check_target(args.site, args.overwrite)
    profile = profiles()[args.radio or "rtlsdr"]
    # One radio is a start; the other places wait as comments.
    source = f"soapy:driver={args.radio}" if args.radio else "synthetic:"
    tables = [
        f'[[receiver]]\nname = "{name}"\nlat = {lat}\nlon = {lon}\nsource = "{source}"\n'
        for name, (lat, lon) in _PLACES.items()
    ]
    if args.radio:
        tables[1:] = ["".join(f"# {row}\n" for row in table.splitlines()) for table in tables[1:3]]
    stages = ", ".join(f"{stage} = {db:g}" for stage, db in (profile.gains or {}).items())
    text = Template(
        (files("semsense.site") / "template.toml").read_text(encoding="utf-8")
    ).substitute(
        sample_rate=f"{profile.sample_rate / 1e6:g}e6",
        shadowing_db=8.0 if args.radio else 4.0,
        shadowing_note="how far buildings and unequal antennas put a reading off; it sets radius_m",
        gain=f"gains = {{ {stages} }}" if stages else f"gain_db = {profile.gain_db:g}",
        receivers="\n".join(tables).rstrip(),
    )
    replace_text(args.site, text)
    site = shlex.quote(str(args.site))
    print(
        f"Wrote {args.site}. Edit it, and then:\nsemsense doctor {site}\nsemsense run {site} --serve"
    )


def keys_command(args: argparse.Namespace) -> None:
    site = Site.load(args.site)
    folder, node = site.keys_folder, keys.fusion_file(site.keys_folder)
    for name in args.renew:
        site.number(name)
    if args.revoke:
        keys.revoke(folder, args.revoke)
        if not site.link.needs_keys():
            raise SemsenseError(
                f"revoked in {node}, but this site's link asks for no key, so nobody is shut out; "
                'put keys = "keys" under [link], without unencrypted, and restart every role'
            )
        print(
            f"Revoked {', '.join(args.revoke)} in {node}. A node that reads this file obeys at once."
        )
        if not args.renew:
            return
    made = keys.make_keys(folder, site.names, args.renew)
    if not made:
        print(f"Nothing to do: {node} has every receiver. --renew NAME replaces a key.")
        return
    print(
        f"Copy each file (scp -p) into '{site.link.keys or 'keys'}' beside the site file on its host:"
    )
    print(f"  {node}  the fusion node")
    for name in made:
        print(f"  {keys.receiver_file(folder, name)}  receiver '{name}'")
    print("No host needs another's file. Keep them out of version control.")
    if not (site.link.needs_keys() or site.link.unencrypted):
        print('The link is on loopback, where it needs keys only with keys = "keys" under [link].')
