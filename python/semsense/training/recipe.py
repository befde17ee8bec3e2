"""Training recipes: everything that decides a trained model."""

from pathlib import Path
from typing import Any

from pydantic import Field

from semsense.errors import SemsenseError
from semsense.files import Table, read_settings
from semsense.models import SHIPPED

RECIPE = "recipe.toml"


class Recipe(Table):
    task: str  # a Task, as module:Class
    seed: int = Field(0, ge=0)
    steps: int = Field(ge=1)
    minutes: float | None = Field(None, gt=0)  # of CPU time; ends the schedule in place of `steps`
    batch: int = Field(ge=1)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(0.01, ge=0)
    settings: dict[str, Any] = {}


def load_recipe(name: str) -> Recipe:
    """`name` is that of a shipped model, a model's folder, or a recipe file."""
    names = sorted(path.parent.name for path in SHIPPED.glob(f"*/{RECIPE}"))
    path = SHIPPED / name if name in names else Path(name)
    if not path.exists():
        raise SemsenseError(f"no recipe '{name}': give {', '.join(names)}, or a TOML file")
    return read_settings(path / RECIPE if path.is_dir() else path, Recipe)
