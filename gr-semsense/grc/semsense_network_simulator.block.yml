id: semsense_network_simulator
label: Network Simulator
category: '[semsense]/Sources'
flags:
  - python
  - throttle
parameters:
  - id: plan
    label: Plan
    dtype: raw
    default: None
  - id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
    hide: ${ 'all' if plan else 'none' }
  - id: channels
    label: Channels
    dtype: int
    default: '20'
    hide: ${ 'all' if plan else 'none' }
  - id: width_hz
    label: Channel Width (Hz)
    dtype: raw
    default: samp_rate / 20
    hide: ${ 'all' if plan else 'none' }
  - id: slot_s
    label: Slot (s)
    dtype: real
    default: '0.01'
    hide: ${ 'all' if plan else 'none' }
  - id: sense_s
    label: Sensing (s)
    dtype: real
    default: '0.0025'
    hide: ${ 'all' if plan else 'none' }
  - id: users
    label: Users
    dtype: int
    default: '1'
    hide: ${ 'all' if plan else 'none' }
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
  make: |-
    % if str(plan) == 'None':
    semsense.network_simulator(${sample_rate}, ${channels}, ${width_hz}, ${slot_s}, ${sense_s}, ${users}, ${slots}, ${seed})
    % else:
    semsense.network_simulator.from_plan(${plan}, ${slots}, ${seed})
    % endif
documentation: |
  Primary users as IQ, and secondary users that transmit where they are granted. It waits
  for each slot's grants, and prints their success at the end.

  Set Live to No in the blocks that it feeds.

  With an Access Plan's ID in Plan, the channels and timing come from there.
file_format: 1
