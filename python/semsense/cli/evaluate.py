"""`semsense evaluate`. Each study is a module of `semsense.evaluation` with a function `study`."""

import argparse
import importlib

from semsense.files import refuse_existing


def run(args: argparse.Namespace) -> None:
    options = {
        k: v for k, v in vars(args).items() if k not in ("call", "study", "out", "overwrite")
    }
    if args.out:
        refuse_existing(args.out, args.overwrite)
        args.out.mkdir(parents=True, exist_ok=True)
    findings = importlib.import_module(f"semsense.evaluation.{args.study.replace('-', '_')}").study(
        **options
    )
    if args.out:
        findings.save(args.out)
    print(findings.markdown())
