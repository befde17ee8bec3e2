"""`semsense init` and `keys`."""

import json
import shlex
from pathlib import Path
from string import Template

import click

from semsense.cli import options

_PLACES = {
    "north": (51.4865, 0.001),
    "east": (51.4805, 0.0125),
    "south": (51.473, 0.005),
    "west": (51.4765, -0.0115),
    "middle": (51.4795, -0.001),
}


@options.command("site.toml --radio rtlsdr", compiles=False)
@options.path("site_file", default="site.toml", metavar="[SITE]")
@click.option(
    "--radio",
    metavar="DRIVER",
    help="rtlsdr, hackrf, airspy, plutosdr, lime, uhd or sdrplay; default: simulated",
)
@options.overwrite
def init(site_file: Path, radio: str | None, overwrite: bool) -> None:
    """Write a commented site file."""
    from importlib.resources import files

    from semsense.files import check_target, replace_text
    from semsense.site.receiver import profiles

    if radio and radio not in profiles():
        raise click.ClickException(f"no profile '{radio}'; there are {', '.join(profiles())}")
    check_target(site_file, overwrite)
    profile = profiles()[radio or "rtlsdr"]
    # One radio is a start; the other places wait as comments.
    source = f"soapy:driver={radio}" if radio else "synthetic:"
    tables = [
        f'[[receiver]]\nname = "{name}"\nlat = {lat}\nlon = {lon}\nsource = "{source}"\n'
        for name, (lat, lon) in _PLACES.items()
    ]
    if radio:
        tables[1:] = ["".join(f"# {row}\n" for row in table.splitlines()) for table in tables[1:3]]
    stages = ", ".join(f"{stage} = {db:g}" for stage, db in (profile.gains or {}).items())
    text = Template(
        (files("semsense.site") / "template.toml").read_text(encoding="utf-8")
    ).substitute(
        sample_rate=f"{profile.sample_rate / 1e6:g}e6",
        # Two sites in one folder must not share a history.
        history=json.dumps(
            "history.sqlite" if site_file.stem == "site" else f"{site_file.stem}.sqlite",
            ensure_ascii=False,
        ),
        gain=f"gains = {{ {stages} }}" if stages else f"gain_db = {profile.gain_db:g}",
        receivers="\n".join(tables).rstrip(),
    )
    replace_text(site_file, text)
    site = shlex.quote(str(site_file))
    print(
        f"Wrote {site_file}. Edit it, and then:\nsemsense doctor {site}\nsemsense run {site} --serve"
    )


@options.command("site.toml", compiles=False)
@options.site
@click.option("--revoke", multiple=True, metavar="NAME", help="shut this receiver out")
@click.option("--renew", multiple=True, metavar="NAME", help="give it a new key")
def keys(site_file: Path, revoke: tuple[str, ...], renew: tuple[str, ...]) -> None:
    """Make the site's keys, or revoke one."""
    from semsense.report import keys as key_files
    from semsense.site import Site

    site = Site.load(site_file)
    folder, node = site.keys_folder, key_files.fusion_file(site.keys_folder)
    for name in renew:
        site.number(name)
    if revoke:
        key_files.revoke(folder, list(revoke))
        if not site.link.needs_keys():
            raise click.ClickException(
                f"revoked in {node}, but this site's link asks for no key, so nobody is shut out; "
                'put keys = "keys" under [link], without unencrypted, and restart every role'
            )
        print(f"Revoked {', '.join(revoke)} in {node}. A node that reads this file obeys at once.")
        if not renew:
            return
    made = key_files.make_keys(folder, site.names, list(renew))
    if not made:
        print(f"Nothing to do: {node} has every receiver. --renew NAME replaces a key.")
        return
    print(
        f"Copy each file (scp -p) into '{site.link.keys or 'keys'}' beside the site file on its host:"
    )
    print(f"  {node}  the fusion node")
    for name in made:
        print(f"  {key_files.receiver_file(folder, name)}  receiver '{name}'")
    print("No host needs another's file. Keep them out of version control.")
    if not (site.link.needs_keys() or site.link.unencrypted):
        print('The link is on loopback, where it needs keys only with keys = "keys" under [link].')
