"""Two nodes of a link in simulated air, wired as in flowgraphs/secondary_link.grc."""

from typing import Any

from gnuradio import gr, semsense  # type: ignore[attr-defined]

from semsense.plan import AccessPlan

PLAN = AccessPlan(2e6, 915e6, channels=20, width_hz=100e3, users=4, first_share=0.75)
_PATIENCE_S = 600.0  # so that a busy host changes no result


class Node:
    """Everything of one end of the link but its radio."""

    def __init__(
        self, flowgraph: Any, plan: AccessPlan, node: int, policy: str, amc: bool, **options: Any
    ) -> None:
        self.detector = sensed = semsense.occupancy.from_plan(plan)
        if amc:
            flowgraph.connect(self.detector, sensed := semsense.amc.from_plan(plan, most_per_s=0))
        self.access = semsense.spectrum_access.from_plan(plan, policy)
        options = {"patience_s": _PATIENCE_S} | options
        self.transmitter = semsense.packet_transmitter(plan, node, **options)
        self.receiver = semsense.packet_receiver(plan, node)
        flowgraph.msg_connect(sensed, "channels", self.access, "channels")
        flowgraph.msg_connect(self.access, "grants", self.transmitter, "grants")
        flowgraph.msg_connect(self.transmitter, "queues", self.access, "queues")
        flowgraph.msg_connect(self.receiver, "acks", self.transmitter, "acks")


class LinkFlowgraph(gr.top_block):
    """`air` is a `simulated_air` of the same plan, and `options` are the transmitters'."""

    def __init__(
        self, plan: AccessPlan, air: Any, policy: str = "tacan", amc: bool = False, **options: Any
    ) -> None:
        super().__init__("link")
        self.air = air
        self.nodes = [Node(self, plan, number, policy, amc, **options) for number in (0, 1)]
        for number, node in enumerate(self.nodes):
            self.connect(node.transmitter, (air, number))
            self.connect((air, number), node.detector)
            self.connect((air, number), node.receiver)
