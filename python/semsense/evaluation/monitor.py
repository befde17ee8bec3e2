"""The monitoring paper's four studies, real collisions and bursts, and our model beside its."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from semsense.evaluation import losses
from semsense.evaluation.findings import Findings, Plot, Table, percent
from semsense.evaluation.running import progress
from semsense.evaluation.scene_set import SceneSet
from semsense.evaluation.scoring import SceneScore, pool
from semsense.fusion.latent_decoder import WrongReceivers

OURS, OURS_BRIEF, PAPER = "compact", "compact-brief", "paper"
# The light encoder under the paper's decoders, each trained as long as `compact-brief`.
AWARE, NAIVE, FIXED, RATE = "light-aware", "light-naive", "light-fixed", "light-rate"
_ERASURES = [round(0.1 * tenths, 1) for tenths in range(10)]
_MEASURES = ("count right %", "RMSE m")

System = Callable[[np.ndarray], list[SceneScore]]


def study(
    seed: int,
    scenes: int,
    model: list[str],
    encoder: str | None,
    decoder: str | None,
    minutes: float | None,
) -> Iterator[Findings]:
    own = [*model, *([_train(encoder, decoder, minutes)] if encoder or decoder else [])]
    data = SceneSet(
        seed,
        scenes,
        list(dict.fromkeys([OURS, OURS_BRIEF, PAPER, AWARE, NAIVE, FIXED, RATE, *own])),
    )
    records: list[dict[str, Any]] = []

    def lost(erasure: float, receivers: int = 4) -> np.ndarray:
        return losses.independent(seed, (scenes, receivers), erasure)

    def sent(*names: str) -> dict[str, System]:
        return {name: partial(data.decoded, name) for name in names}

    def exact(*names: str) -> dict[str, System]:
        """As in the paper's erasure and fusion studies, the latents are not quantized."""
        return {name: partial(data.decoded, name, bits=None) for name in names}

    def rows(
        systems: dict[str, System], alive: np.ndarray, keep: bool = False, **case: Any
    ) -> list[dict[str, Any]]:
        made = []
        for name, system in systems.items():
            try:
                scored = system(alive)
            except WrongReceivers:
                continue
            made.append({**case, "model": name, **pool(scored).row()})
            records.extend({**case, "model": name, **vars(scene)} for scene in scored if keep)
        return made

    everyone = sent(OURS, OURS_BRIEF, PAPER, RATE, *own) | {
        "weighted centroid": data.centroid,
        "known-powers bound": data.bound,
    }
    cases = {"no loss": lost(0), "30 % erased": lost(0.3), "8 receivers": lost(0, 8)}
    headline = [
        row
        for case, alive in cases.items()
        for name in progress(list(everyone), f"{case}, models")
        for row in rows({name: everyone[name]}, alive, True, case=case)
    ]
    title = f"{scenes} reference scenes as IQ, at 64 bits a report"
    yield Findings([Table("monitor", title, headline)], records=records)

    swept = exact(AWARE, NAIVE, FIXED) | sent(PAPER, OURS, *own)
    erasure = [r for e in progress(_ERASURES, "erasures") for r in rows(swept, lost(e), erasure=e)]
    aware = [r for r in erasure if r["model"] != FIXED]
    yield _curves("erasure", "aware-naive", "Channel-aware against naive training", aware)
    ordered = [r for r in erasure if r["model"] in (AWARE, FIXED)]
    yield _curves("erasure", "set-fixed", "Set fusion against fixed order", ordered)

    counts = [
        row | {"model": f"{row['model']}, erasure {e}"}
        for e, count in progress(list(product((0, 0.3), (2, 3, 4, 6))), "numbers of receivers")
        for row in rows(exact(AWARE) | sent(PAPER, OURS, *own), lost(e, count), receivers=count)
    ]
    yield _curves(
        "receivers", "receivers", "Other numbers of receivers, with no retraining", counts
    )

    depths = [
        row | {"model": f"{row['model']}, erasure {e}"}
        for e, bits in progress(list(product((0, 0.3, 0.5), (2, 3, 4, 6, 8))), "bit depths")
        for row in rows(
            {n: partial(data.decoded, n, bits=bits) for n in (RATE, PAPER)}, lost(e), bits=bits
        )
    ]
    yield _curves("bits", "bits", "Bits for each latent", depths)

    links = []
    for link, alive in progress(list(_links(seed, scenes).items()), "links"):
        share = {
            "link": link,
            "lost %": percent(1 - alive.mean()),
            "none heard %": percent(np.mean(~alive.any(1))),
        }
        links += rows(sent(PAPER, OURS, *own), alive, False, **share)
    title = "Collisions and bursts, beside independent losses at the same rate"
    yield Findings([Table("links", title, links)])


def _curves(x: str, name: str, title: str, rows: list[dict[str, Any]]) -> Findings:
    table = Table(name, title, rows)
    return Findings([table], [Plot(table, x, _MEASURES, "model")])


def _links(seed: int, scenes: int) -> dict[str, np.ndarray]:
    shape, links = (scenes, 4), {}
    for slots in (9, 5):
        links[f"slotted ALOHA, {slots} slots"] = losses.slotted_aloha(seed, shape, slots)
        links[f"independent, as {slots} slots"] = losses.independent(
            seed, shape, 1 - (1 - 1 / slots) ** 3
        )
    links["bursts, a link each"] = losses.bursts(seed, shape, 0.3)
    links["bursts, two to a link"] = losses.bursts(seed, shape, 0.3, shared=2)
    return links


def _train(encoder: str | None, decoder: str | None, minutes: float | None) -> str:
    """Train outside parts as `light-rate` was, into runs/. A second call finds them trained."""
    from semsense.training.loop import train
    from semsense.training.recipe import load_recipe

    recipe = load_recipe(RATE).changed(minutes=minutes, encoder=encoder, decoder=decoder)
    folder = Path("runs", "-".join(part.replace(":", ".") for part in (encoder, decoder) if part))
    train(recipe, folder)
    return str(folder)
