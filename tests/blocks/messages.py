"""Messages into and out of a flowgraph under test."""

import pmt
from gnuradio import blocks


class Tap:
    def __init__(self, flowgraph, block, port):
        self._store = blocks.message_debug()
        flowgraph.msg_connect(block, port, self._store, "store")

    def __len__(self):
        return self._store.num_messages()

    @property
    def values(self):
        return [pmt.to_python(self._store.get_message(i)) for i in range(len(self))]


def post(block, port, value):
    block.to_basic_block()._post(pmt.intern(port), pmt.to_pmt(value))
