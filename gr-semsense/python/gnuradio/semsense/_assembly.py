"""The base of a block that is made of one of ours and some of GNU Radio's."""

from collections.abc import Sequence
from contextlib import suppress

from gnuradio import gr
from gnuradio.semsense._block import Block


class Assembly(gr.hier_block2):
    """It has `inputs` and `outputs` of IQ, and the message ports of its `core` that are named."""

    def __init__(
        self, inputs: int, outputs: int, core: Block, takes: Sequence[str], gives: Sequence[str]
    ) -> None:
        streams = (gr.io_signature(n, n, n and gr.sizeof_gr_complex) for n in (inputs, outputs))
        super().__init__(f"semsense.{type(self).__name__}", *streams)
        core.assembly = self  # which so lives as long as its core
        for port in takes:
            self.message_port_register_hier_in(port)
        for port in gives:
            self.message_port_register_hier_out(port)
        self._edges = [(self, p, core, p) for p in takes] + [(core, p, self, p) for p in gives]
        for edge in self._edges:
            self.msg_connect(*edge)

    def __del__(self) -> None:
        # Through its edges GNU Radio's object holds itself, and so its buffers. Those are shared memory,
        # which a program that makes one flowgraph after another would use up for the whole host.
        if "_edges" in vars(self):  # or else its arguments were refused
            for edge in self._edges:
                with suppress(
                    RuntimeError
                ):  # it removes an input's edge, and then fails to unsubscribe
                    self.msg_disconnect(*edge)
            self.disconnect_all()
