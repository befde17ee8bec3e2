id: semsense_simulated_air
label: Simulated Air
category: '[semsense]/Secondary Link'
flags: [python, throttle]
parameters:
  - id: plan
    label: Plan
    dtype: raw
    default: plan
  - id: load
    label: Primary Load
    dtype: real
    default: '1.0'
  - id: snr_db
    label: Link SNR (dB)
    dtype: real
    default: '20'
  - id: jammed
    label: Jammed
    dtype: bool
    default: 'False'
    options: ['True', 'False']
    option_labels: ['Yes', 'No']
  - id: slots
    label: Slots
    dtype: int
    default: '0'
  - id: throttle
    label: Throttle
    dtype: bool
    default: 'True'
    options: ['True', 'False']
    option_labels: ['Yes', 'No']
  - id: seed
    label: Seed
    dtype: int
    default: '0'
    hide: part
  - id: ppm
    label: Tuning Error (ppm)
    dtype: real
    default: '2'
    hide: part
inputs:
  - domain: stream
    dtype: complex
    multiplicity: 2
outputs:
  - domain: stream
    dtype: complex
    multiplicity: 2
  - domain: message
    id: stats
    optional: true
asserts:
  - ${ 0 <= load <= 100 }
templates:
  imports: from gnuradio import semsense
  make: semsense.simulated_air(${plan}, ${load}, ${snr_db}, ${slots}, ${throttle}, ${seed}, ${ppm}, jammed=${jammed})
  callbacks:
    - set_load(${load})
    - set_jammed(${jammed})
documentation: |
  Stands in for two nodes' radios. Input n is what node n sends, and output n is what it
  hears: noise, primaries, the other node, and itself.

  With Slots at 0 it never ends. The stats port tells how much of the primaries' airtime was
  hit.
file_format: 1
