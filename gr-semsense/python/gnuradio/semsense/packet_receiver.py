"""IQ to PDUs, from whichever channel they are on."""

from gnuradio import blocks, digital, filter, gr
from gnuradio.semsense._assembly import Assembly
from gnuradio.semsense._finder import Deframer, Finder

from semsense.access.secondary import waveform
from semsense.plan import AccessPlan

_PHASE_GAIN = 0.06


class packet_receiver(Assembly):
    """Hears the other node of the link. Gives `pdus`, `stats`, and `acks` for this node's transmitter."""

    def __init__(self, plan: AccessPlan, node: int, network: int = 0) -> None:
        form = waveform.Waveform(plan)
        deframer = Deframer(plan, node, network)
        self.counts = deframer.inbox.counts
        super().__init__(1, 0, deframer, (), ("pdus", "acks", "stats"))
        # It follows phase alone: each frame comes tuned, and a frequency would carry over to the next.
        phase = digital.costas_loop_cc(0.01, len(waveform.POINTS))
        phase.set_alpha(_PHASE_GAIN)
        phase.set_beta(0)
        self._parts = Finder(plan, node, deframer), deframer
        self.connect(
            self,
            self._parts[0],
            filter.fir_filter_ccf(form.sps, (form.pulse / form.sps).tolist()),
            phase,
            digital.constellation_decoder_cb(digital.constellation_qpsk().base()),
            blocks.repack_bits_bb(2, 8, "", False, gr.GR_LSB_FIRST),
            deframer,
        )
