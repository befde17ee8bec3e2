"""`semsense train`."""

import argparse
from pathlib import Path

import torch

from semsense.training.loop import train
from semsense.training.recipe import load_recipe


def run(args: argparse.Namespace) -> None:
    recipe = load_recipe(args.recipe)
    changes = {k: v for k in ("seed", "steps", "minutes") if (v := getattr(args, k)) is not None}
    parts = {k: v for k in ("encoder", "decoder") if (v := getattr(args, k))}
    recipe = recipe.model_copy(update=changes | {"settings": recipe.settings | parts})
    if args.threads:
        torch.set_num_threads(args.threads)
    folder = args.out or Path("runs", Path(args.recipe).stem)
    train(recipe, folder, args.device, args.overwrite)
    print(f"The model is in {folder}")
