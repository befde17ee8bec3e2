id: semsense_amc
label: Modulation Classifier
category: '[semsense]/Spectrum Access'
flags:
  - python
parameters:
  - id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
  - id: channels
    label: Channels
    dtype: raw
    default: '20'
  - id: width_hz
    label: Channel Width (Hz)
    dtype: raw
    default: samp_rate / 20
  - id: every
    label: Every (slots)
    dtype: int
    default: '20'
  - id: model
    label: Model
    dtype: string
    default: amc
    hide: part
inputs:
  - domain: stream
    dtype: complex
outputs:
  - domain: message
    id: channels
    optional: true
  - domain: message
    id: modulations
    optional: true
asserts:
  - ${ every >= 1 }
templates:
  imports: from gnuradio import semsense
  make: semsense.amc(${sample_rate}, ${channels}, ${width_hz}, ${every}, ${model})
documentation: |
  Classifies each busy channel at its burst's onset, and then every so many slots. Feed it
  from Occupancy, with the same channels.
file_format: 1
