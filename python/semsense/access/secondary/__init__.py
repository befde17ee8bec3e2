"""A secondary link: packets between two nodes, over the channels that they are granted.

Sending: `outbox` cuts packets into `frames`, `waveform` says how those look on the air, and
`timeline` lets them out only inside the `windows` that grants open.
Receiving: `search` finds frames on any channel, and `inbox` joins them into packets.
"""
