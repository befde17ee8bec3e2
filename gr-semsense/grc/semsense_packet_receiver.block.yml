id: semsense_packet_receiver
label: Packet Receiver
category: '[semsense]/Secondary Link'
flags: [python]
parameters:
  - id: plan
    label: Plan
    dtype: raw
    default: plan
  - id: node
    label: Node
    dtype: int
    default: '0'
    options: ['0', '1']
    option_labels: ['0', '1']
  - id: network
    label: Network
    dtype: int
    default: '0'
    hide: part
inputs:
  - domain: stream
    dtype: complex
outputs:
  - domain: message
    id: pdus
    optional: true
  - domain: message
    id: acks
    optional: true
  - domain: message
    id: stats
    optional: true
templates:
  imports: from gnuradio import semsense
  make: semsense.packet_receiver(${plan}, ${node}, ${network})
documentation: |
  Finds the other node's packets on any channel of the plan. Node is the number of the node
  that this receiver belongs to.

  Wire acks to this same node's Packet Transmitter.
file_format: 1
