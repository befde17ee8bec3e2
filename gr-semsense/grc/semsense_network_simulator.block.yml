id: semsense_network_simulator
label: Network Simulator
category: '[semsense]/Sources'
flags:
  - python
  - throttle
parameters:
  - id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
  - id: channels
    label: Channels
    dtype: int
    default: '20'
  - id: width_hz
    label: Channel Width (Hz)
    dtype: raw
    default: samp_rate / 20
  - id: slot_s
    label: Slot (s)
    dtype: real
    default: '0.01'
  - id: sense_s
    label: Sensing (s)
    dtype: real
    default: '0.0025'
  - id: users
    label: Users
    dtype: int
    default: '1'
  - id: slots
    label: Slots
    dtype: int
    default: '200'
  - id: seed
    label: Seed
    dtype: int
    default: '0'
inputs:
  - domain: message
    id: grants
    optional: false
outputs:
  - domain: stream
    dtype: complex
  - domain: message
    id: queues
    optional: true
asserts:
  - ${ 0 <= sense_s <= slot_s }
templates:
  imports: from gnuradio import semsense
  make: semsense.network_simulator(${sample_rate}, ${channels}, ${width_hz}, ${slot_s}, ${sense_s}, ${users}, ${slots}, ${seed})
documentation: |
  Primary users as IQ, and secondary users that transmit where they are granted. It waits
  for each slot's grants, and prints their success at the end.

  Set Live to No in the blocks that it feeds.
file_format: 1
