id: semsense_stft
label: STFT Features
category: '[semsense]/Receiver'
flags:
  - python
parameters:
  - id: site
    label: Site File
    dtype: file_open
    default: site.toml
  - id: receiver
    label: Receiver
    dtype: string
    default: rx1
  - id: vlen
    label: Feature Length
    dtype: int
    default: '128'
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

  Feature Length must suit the site's model: 128 for compact, 127488 for paper.
file_format: 1
