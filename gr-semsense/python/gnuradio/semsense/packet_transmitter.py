"""PDUs to IQ, inside grants."""

import pmt
from gnuradio import blocks, digital, filter, gr, pdu
from gnuradio.semsense._assembly import Assembly
from gnuradio.semsense._gated import PATIENCE_S
from gnuradio.semsense._pdus import make_pdu
from gnuradio.semsense._sender import Sender

from semsense.access.secondary import waveform
from semsense.plan import AccessPlan

_LENGTH = "packet_len"


class packet_transmitter(Assembly):
    """One node's half of a link. It sends on as many channels at once as the plan has users.

    Takes `pdus`, `grants`, and the `acks` of the same node's receiver. Gives IQ, `queues` and `stats`.
    Unless packets are `acknowledged`, each is sent once.
    """

    def __init__(
        self,
        plan: AccessPlan,
        node: int,
        service: str = "embb",
        acknowledged: bool = True,
        output: str = "stream",
        network: int = 0,
        queue_bytes: int = 1 << 24,
        patience_s: float = PATIENCE_S,
    ) -> None:
        self._sender = sender = Sender(
            plan, node, service, acknowledged, network, queue_bytes, output, patience_s
        )
        self.counts = sender.outbox.counts
        super().__init__(0, 1, sender, ("pdus", "grants", "acks"), ("queues", "stats"))
        check = digital.crc_append(*waveform.CRC_32, False, waveform.HEAD_BYTES)
        stream = pdu.pdu_to_tagged_stream(gr.types.byte_t, _LENGTH)
        padded = blocks.tagged_stream_mux(gr.sizeof_gr_complex, _LENGTH)
        taps = sender.waveform.pulse * waveform.amplitude(plan)
        self.msg_connect(sender, "frames", check, "in")
        self.msg_connect(check, "out", stream, "pdus")
        self.connect(
            stream,
            blocks.repack_bits_bb(8, 2, _LENGTH, False, gr.GR_LSB_FIRST),
            digital.chunks_to_symbols_bc(waveform.POINTS.tolist()),
            (padded, 0),
        )
        # Zeros after each frame push its last pulses out of the filter. Burst Shaper would hold
        # them back until the next frame.
        tag = gr.python_to_tag((0, pmt.intern(_LENGTH), pmt.from_long(waveform.SPAN), pmt.PMT_F))
        self.connect(blocks.vector_source_c([0] * waveform.SPAN, True, 1, [tag]), (padded, 1))
        shaping = filter.interp_fir_filter_ccf(sender.waveform.sps, taps.tolist())
        self.connect(padded, shaping, sender, self)

    @property
    def late(self) -> int:
        """Bursts that were not sent, because they were not ready in time."""
        return self._sender.late

    def send(self, data: bytes, **meta: str | float) -> None:
        """As a PDU on `pdus`. `meta` may give its `service`, and `send_at_s` to hold it until then."""
        self._sender.to_basic_block()._post(pmt.intern("pdus"), make_pdu(data, meta))
