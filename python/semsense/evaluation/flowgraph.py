"""Counting and locating, scored through the real blocks and sockets."""

from collections.abc import Iterator

from gnuradio import semsense

from semsense.evaluation.findings import Findings, Table
from semsense.evaluation.running import progress
from semsense.evaluation.scoring import SceneScore, pool, score_scenes
from semsense.simulate.scenes import AREA, draw_receivers
from semsense.simulate.site import SimulatedSite, reference_site
from semsense.site import Site
from semsense.values import Line

_SCENES_A_LAYOUT = 4


def study(seed: int, model: str, scenes: int) -> Iterator[Findings]:
    """A site's receivers stand still, so every few scenes get a site and a flowgraph of their own."""
    lines: list[Line] = []
    scored: list[SceneScore] = []
    for first in progress(range(0, scenes, _SCENES_A_LAYOUT), "layouts"):
        count = min(_SCENES_A_LAYOUT, scenes - first)
        source = f"synthetic:seed={seed},first={first},intervals={count}"
        site = Site.model_validate(reference_site(draw_receivers(seed, 4, first), source, model))
        node = semsense.fusion(site)
        node.listeners.append(lambda results: lines.extend(r.to_dict() for r in results))
        semsense.run(semsense.site_flowgraph(site, node))
        truths = list(SimulatedSite(site, seed).truth(range(first, first + count)))
        scored += (new := score_scenes(lines, truths, AREA))
        lines.clear()
        title = f"{len(scored)} reference scenes through the flowgraph"
        table = Table("flowgraph", title, [{"model": model, **pool(scored).row()}])
        yield Findings([table], records=[vars(scene) for scene in new], interim=True)
