id: semsense_stft
label: STFT Features
category: '[semsense]/Receiver'
flags:
  - python
parameters:
  - id: site
    label: Site
    dtype: file_open
    default: site.toml
  - id: receiver
    label: Receiver
    dtype: string
    default: rx1
  - id: vlen
    label: Feature Length
    dtype: int
    default: '19200'
    hide: part
inputs:
  - domain: stream
    dtype: complex
outputs:
  - label: features
    domain: stream
    dtype: float
    vlen: ${vlen}
templates:
  imports: from gnuradio import semsense
  make: semsense.stft(${site}, ${receiver})
documentation: |
  Cuts IQ into intervals by its rx_time tags, and gives one feature vector for each.

  Feature Length matters only to a stock block that is connected to the features. For the default
  model it is 8 slices of time by the bins of about 1 kHz that fill the band: 19200 at 2.4 MS/s.
  It is 128 for compact, and 127488 for paper.
file_format: 1
