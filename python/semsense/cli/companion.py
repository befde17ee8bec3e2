"""`semsense register` and `companion`."""

import inspect
import os
import shutil
import sys
from pathlib import Path

import click

from semsense.cli import options

EXAMPLES = Path(__file__).parents[1] / "flowgraphs"


def definitions() -> list[Path]:
    """The installed .block.yml files."""
    import importlib.metadata

    installed = importlib.metadata.files("gr-semsense") or ()
    return [
        Path(str(file.locate())).resolve() for file in installed if file.name.endswith(".block.yml")
    ]


def companion_folders() -> tuple[list[Path], Path]:
    """Where Companion looks for blocks, and the user's own folder among those."""
    from gnuradio import gr

    from semsense.errors import SemsenseError

    try:
        from gnuradio.grc.core.Config import Config
    except ImportError:
        raise SemsenseError(
            "GNU Radio Companion is not installed; with conda, add gnuradio-grc"
        ) from None
    # GNU Radio 3.10.12 needs the prefix, and 3.10.5 refuses it.
    offered = {"version": gr.version(), "prefs": gr.prefs(), "install_prefix": gr.prefix()}
    config = Config(
        **{k: v for k, v in offered.items() if k in inspect.signature(Config).parameters}
    )
    return [Path(path) for path in config.block_paths], Path(config.hier_block_lib_dir)


def is_registered() -> bool:
    folders, ours = companion_folders()[0], set(definitions())
    return bool(ours) and ours <= {
        (folder / path.name).resolve() for folder in folders for path in ours
    }


def _link_blocks() -> None:
    if not is_registered():
        own = companion_folders()[1]
        own.mkdir(parents=True, exist_ok=True)
        for old in own.glob("semsense_*.block.yml"):
            if old.is_symlink():
                old.unlink()
        for path in definitions():
            (own / path.name).symlink_to(path)


@options.command("", compiles=False)
def register() -> None:
    """Make the blocks known to GNU Radio Companion."""
    _link_blocks()
    print(
        f"GNU Radio Companion finds the {len(definitions())} blocks. Open it with `semsense companion`."
    )


@options.command("flowgraphs/demo.grc", compiles=False)
@options.path("flowgraphs", nargs=-1, metavar="[F.grc]...")
@options.file("--examples", metavar="DIR", help="copy the example flowgraphs here, and open them")
def companion(flowgraphs: tuple[Path, ...], examples: Path | None) -> None:
    """Open GNU Radio Companion under this Python.

    Companion runs flowgraphs with its own Python, which must be this one.
    """
    from semsense.files import refuse_existing

    _link_blocks()
    program = shutil.which(
        "gnuradio-companion",
        path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
    )
    if not program:
        raise click.ClickException("gnuradio-companion is not on the PATH")
    opened = list(flowgraphs)
    if examples:
        refuse_existing(examples, False)
        shutil.copytree(
            EXAMPLES, examples, ignore=shutil.ignore_patterns("*.py"), dirs_exist_ok=True
        )
        opened += sorted(examples.glob("*.grc"))
    if missing := [path for path in opened if not path.is_file()]:
        raise click.ClickException(f"{missing[0]}: no such file")
    os.execv(sys.executable, [sys.executable, program, *map(str, opened)])
