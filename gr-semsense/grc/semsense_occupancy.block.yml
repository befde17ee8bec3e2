id: semsense_occupancy
label: Occupancy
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
  - id: false_alarm
    label: False-Alarm Rate
    dtype: real
    default: 1e-3
  - id: passband
    label: Passband
    dtype: real
    default: '1.0'
    hide: ${ 'all' if plan else 'part' }
  - id: live
    label: Live
    dtype: bool
    default: 'True'
    options:
      - 'True'
      - 'False'
    option_labels:
      - 'Yes'
      - 'No'
    hide: ${ 'all' if plan else 'none' }
  - id: fixed_gain
    label: Fixed Gain
    dtype: bool
    default: 'False'
    options:
      - 'True'
      - 'False'
    option_labels:
      - 'Yes'
      - 'No'
    hide: ${ 'all' if plan else 'none' }
inputs:
  - domain: stream
    dtype: complex
outputs:
  - domain: stream
    dtype: complex
    optional: true
  - domain: message
    id: channels
    optional: true
asserts:
  - ${ 0 <= sense_s <= slot_s }
  - ${ 0 < false_alarm <= 0.5 }
templates:
  imports: from gnuradio import semsense
  make: |-
    % if str(plan) == 'None':
    semsense.occupancy(${sample_rate}, ${channels}, ${width_hz}, ${slot_s}, ${sense_s}, ${false_alarm}, ${passband}, ${live}, ${fixed_gain})
    % else:
    semsense.occupancy.from_plan(${plan}, ${false_alarm})
    % endif
documentation: |
  Tells busy from idle channels in each slot, against a noise floor that it finds itself. It
  listens for the first part of each slot; a Sensing of 0 is the whole slot.

  Channels is a number side by side around the centre, or a list of offsets from it in Hz.

  The output is the same IQ, tagged for the Modulation Classifier. Live numbers slots by the
  host's clock; otherwise they follow the stream's time.

  Set Fixed Gain if the radio's gain never changes. Noise that rises across the whole band, as
  from a jammer, then makes every channel busy. Otherwise it is taken for a step in the gain.

  With an Access Plan's ID in Plan, the channels and timing come from there.
file_format: 1
