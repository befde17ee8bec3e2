"""`semsense train`."""

import argparse
from pathlib import Path

import torch

from semsense.training.loop import train
from semsense.training.recipe import load_recipe


def run(args: argparse.Namespace) -> None:
    changes = {
        key: getattr(args, key) for key in ("seed", "steps", "minutes", "encoder", "decoder")
    }
    recipe = load_recipe(args.recipe).changed(**changes)
    if args.threads:
        torch.set_num_threads(args.threads)
    folder = args.out or Path("runs", Path(args.recipe).stem)
    train(recipe, folder, args.device, args.overwrite)
    print(f"The model is in {folder}")
