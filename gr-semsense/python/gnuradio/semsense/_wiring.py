"""What feeds a block, read from the flowgraph that is starting."""

import gc
import re
from collections import defaultdict

from gnuradio import gr
from gnuradio.semsense._block import built

_FILES = {"file_source", "file_meta_source", "wavfile_source"}
_GENERATORS = {"vector_source", "sig_source", "noise_source", "fastnoise_source", "null_source"}
_EDGE = re.compile(r"(.+):\d+->(.+):\d+")


class Wiring:
    """The streams of this process's flowgraphs, between blocks that go by their aliases."""

    def __init__(self) -> None:
        self._feeders: dict[str, set[str]] = defaultdict(set)
        self._kinds: dict[str, str] = {}
        # GNU Radio gives a Python block no way to its neighbours, nor to its flowgraph.
        for flowgraph in [o for o in gc.get_objects() if issubclass(type(o), gr.top_block)]:
            for upstream, downstream in _EDGE.findall(flowgraph.edge_list()):
                self._feeders[downstream].add(upstream)
            # Companion's programs keep their blocks as attributes, and may give them any alias.
            for block in list(vars(flowgraph).values()):
                if isinstance(block, gr.gr_python.basic_block):
                    self._kinds[block.alias()] = block.name()
        self._kinds |= {block.alias(): "file_source" for block in built() if block.recorded}

    def has(self, alias: str) -> bool:
        return alias in self._feeders or any(alias in up for up in self._feeders.values())

    def recorded(self, alias: str) -> bool:
        """Whether this block's samples come from a file, or from anything else that keeps no time."""
        upstream = self._upstream(alias)
        sources = {self._kind(block) for block in upstream if block not in self._feeders}
        throttled = any(self._kind(block) == "throttle" for block in upstream)
        return sources <= _FILES | _GENERATORS and bool(sources & _FILES or not throttled)

    def _upstream(self, alias: str) -> set[str]:
        feeders = self._feeders.get(alias, set())
        return feeders.union(*map(self._upstream, feeders))

    def _kind(self, alias: str) -> str:
        """A block's alias is by default its kind and a number."""
        return self._kinds.get(alias, alias.rstrip("0123456789"))
