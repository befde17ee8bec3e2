id: semsense_occupancy
label: Occupancy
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
  - id: slot_s
    label: Slot (s)
    dtype: real
    default: '0.01'
  - id: sense_s
    label: Sensing (s)
    dtype: real
    default: '0.0025'
  - id: false_alarm
    label: False-Alarm Rate
    dtype: real
    default: 1e-3
  - id: passband
    label: Passband
    dtype: real
    default: '1.0'
    hide: part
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
  make: semsense.occupancy(${sample_rate}, ${channels}, ${width_hz}, ${slot_s}, ${sense_s}, ${false_alarm}, ${passband}, ${live}, ${fixed_gain})
documentation: |
  Tells busy from idle channels in each slot, against a noise floor that it finds itself. It
  listens for the first part of each slot; a Sensing of 0 is the whole slot.

  Channels is a number side by side around the centre, or a list of offsets from it in Hz.

  The output is the same IQ, tagged for the Modulation Classifier. Live numbers slots by the
  host's clock; otherwise they follow the stream's time.

  Set Fixed Gain if the radio's gain never changes. Noise that rises across the whole band, as
  from a jammer, then makes every channel busy. Otherwise it is taken for a step in the gain.
file_format: 1
