"""A live site in the test's own process."""

import threading
import time

from gnuradio import semsense

from support import wait_for


def collecting(site):
    """A fusion block, and the list to which it adds its lines."""
    node, lines = semsense.fusion(site), []
    node.listeners.append(lambda results: lines.extend(r.to_dict() for r in results))
    return node, lines


class Running:
    """A flowgraph on a thread, and the lines that it has given."""

    def __init__(self, site, build=semsense.site_flowgraph):
        self.node, self.lines = collecting(site)
        self.flowgraph = build(site, self.node)
        self._thread = threading.Thread(target=semsense.run, args=(self.flowgraph,))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.flowgraph.stop()
        self._thread.join()

    def hear(self, count, test):
        """Waits for `count` more lines that pass."""
        first = len(self.lines)
        wait_for(lambda: sum(map(test, self.lines[first:])) >= count, 90)

    def health(self, name):
        return self.node.node.health(time.time()).get(name, {})


def heard_by(count):
    return lambda line: len(line["receivers"]) == count
