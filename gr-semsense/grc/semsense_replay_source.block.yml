id: semsense_replay_source
label: Replay Source
category: '[semsense]/Sources'
flags:
  - python
parameters:
  - id: path
    label: Recording
    dtype: file_open
    default: ''
  - id: format
    label: Format
    dtype: enum
    default: ''''''
    options:
      - ''''''
      - '''cf32'''
      - '''cs16'''
      - '''cs8'''
      - '''cu8'''
    option_labels:
      - From the file
      - cf32
      - cs16
      - cs8
      - cu8
  - id: sample_rate
    label: Sample Rate
    dtype: real
    default: '0'
  - id: center_hz
    label: Centre (Hz)
    dtype: real
    default: '0'
outputs:
  - domain: stream
    dtype: complex
asserts:
  - ${ sample_rate >= 0 }
templates:
  imports: from gnuradio import semsense
  make: semsense.replay_source(${path}, ${format}, ${sample_rate}, ${center_hz})
documentation: |
  Plays a SigMF, IQ WAV or raw recording once, with rx_time, rx_rate and rx_freq tags.

  A rate or centre of 0 is taken from the file or its name.
file_format: 1
