id: semsense_encoder
label: Report Encoder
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
  Turns each interval's features into a report: encoder, quantizer and frame.

  Feature Length must suit the site's model: 128 for compact, 127488 for paper.
file_format: 1
