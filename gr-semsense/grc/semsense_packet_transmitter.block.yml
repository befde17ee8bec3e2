id: semsense_packet_transmitter
label: Packet Transmitter
category: '[semsense]/Secondary Link'
flags: [python, throttle]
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
  - id: service
    label: Service
    dtype: string
    default: embb
    options: [urllc, mmtc, embb]
    option_labels: [URLLC, mMTC, eMBB]
  - id: acknowledged
    label: Acknowledged
    dtype: bool
    default: 'True'
    options: ['True', 'False']
    option_labels: ['Yes', 'No']
  - id: output
    label: Output
    dtype: string
    default: stream
    options: [stream, uhd, soapy]
    option_labels: [Stream with zeros, Bursts for UHD, Bursts for Soapy]
  - id: network
    label: Network
    dtype: int
    default: '0'
    hide: part
  - id: queue_bytes
    label: Queue (bytes)
    dtype: int
    default: '16777216'
    hide: part
inputs:
  - domain: message
    id: pdus
    optional: true
  - domain: message
    id: grants
    optional: false
  - domain: message
    id: acks
    optional: ${ not acknowledged }
outputs:
  - domain: stream
    dtype: complex
  - domain: message
    id: queues
    optional: true
  - domain: message
    id: stats
    optional: true
templates:
  imports: from gnuradio import semsense
  make: semsense.packet_transmitter(${plan}, ${node}, ${service}, ${acknowledged}, ${output}, ${network}, ${queue_bytes})
documentation: |
  Sends PDUs to the link's other node, only inside its grants, and sends again what is not
  acknowledged. A PDU's metadata may name another service.

  Wire queues to Spectrum Access, grants from it, and acks from this same node's Packet
  Receiver.

  For a radio sink, choose its kind of Output, and give the sink the length tag packet_len.
file_format: 1
