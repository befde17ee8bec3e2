id: semsense_amc
label: Modulation Classifier
category: '[semsense]/Spectrum Access'
flags:
  - python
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
    dtype: raw
    default: '20'
    hide: ${ 'all' if plan else 'none' }
  - id: width_hz
    label: Channel Width (Hz)
    dtype: raw
    default: samp_rate / 20
    hide: ${ 'all' if plan else 'none' }
  - id: every
    label: Every (slots)
    dtype: int
    default: '20'
  - id: model
    label: Model
    dtype: string
    default: amc
    hide: part
  - id: most_per_s
    label: Most a Second
    dtype: real
    default: '100'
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
  make: |-
    % if str(plan) == 'None':
    semsense.amc(${sample_rate}, ${channels}, ${width_hz}, ${every}, ${model}, ${most_per_s})
    % else:
    semsense.amc.from_plan(${plan}, ${every}, ${model}, ${most_per_s})
    % endif
documentation: |
  Classifies each busy channel at its burst's onset, and then every so many slots. Feed it
  from Occupancy, with the same channels. Most a Second limits the work; 0 is no limit.

  With an Access Plan's ID in Plan, the channels and timing come from there.
file_format: 1
