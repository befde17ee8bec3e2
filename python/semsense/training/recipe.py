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
    seed: int = Field(default=0, ge=0)
    steps: int = Field(ge=1)
    # Of CPU time; ends the schedule in place of `steps`.
    minutes: float | None = Field(default=None, gt=0)
    batch: int = Field(ge=1)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    settings: dict[str, Any] = {}

    def changed(self, **changes: Any) -> "Recipe":
        """With these of its own keys, or else of its settings, replaced. None changes nothing."""
        given = {key: value for key, value in changes.items() if value is not None}
        own = {key: given.pop(key) for key in list(given) if key in Recipe.model_fields}
        if "steps" in own:
            own["minutes"] = None
        return self.model_copy(update=own | {"settings": self.settings | given})


def load_recipe(name: str) -> Recipe:
    """`name` is that of a shipped model, a model's folder, or a recipe file."""
    names = sorted(path.parent.name for path in SHIPPED.glob(f"*/{RECIPE}"))
    path = SHIPPED / name if name in names else Path(name)
    if not path.exists():
        raise SemsenseError(f"no recipe '{name}': give {', '.join(names)}, or a TOML file")
    return read_settings(path / RECIPE if path.is_dir() else path, Recipe)
