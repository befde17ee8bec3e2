id: semsense_encoder
label: Report Encoder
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
  - label: features
    domain: stream
    dtype: float
    vlen: ${vlen}
outputs:
  - label: reports
    domain: stream
    dtype: byte
    vlen: 128
templates:
  imports: from gnuradio import semsense
  make: semsense.encoder(${site}, ${receiver})
documentation: |
  Turns each interval's features into a report. The report of a busy interval may be several
  items, each one frame.

  Feature Length must be that of STFT Features.
file_format: 1
