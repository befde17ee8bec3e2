id: semsense_grant_gate
label: Grant Gate
category: '[semsense]/Secondary Link'
flags: [python, throttle]
parameters:
  - id: plan
    label: Plan
    dtype: raw
    default: plan
  - id: user
    label: User
    dtype: int
    default: '0'
  - id: service
    label: Service
    dtype: string
    default: embb
    options: [urllc, mmtc, embb]
    option_labels: [URLLC, mMTC, eMBB]
  - id: length_tag
    label: Length Tag
    dtype: string
    default: ''
  - id: node
    label: Part of the Slot
    dtype: enum
    default: None
    options: [None, '0', '1']
    option_labels: [All, Node 0's, Node 1's]
  - id: output
    label: Output
    dtype: string
    default: stream
    options: [stream, uhd, soapy]
    option_labels: [Stream with zeros, Bursts for UHD, Bursts for Soapy]
inputs:
  - domain: stream
    dtype: complex
  - domain: message
    id: grants
    optional: false
outputs:
  - domain: stream
    dtype: complex
  - domain: message
    id: queues
    optional: true
templates:
  imports: from gnuradio import semsense
  make: semsense.grant_gate(${plan}, ${user}, ${service}, ${length_tag}, ${node}, ${output})
documentation: |
  Holds your own modem's samples until there is a grant, and moves them to the granted
  channel. Outside a grant, the output is zeros. The input is at the plan's sample rate,
  around 0 Hz, and must be narrower than a channel.

  With a Length Tag, only whole packets are sent. Without, the stream is cut where a grant
  ends, and goes on in the next.
file_format: 1
