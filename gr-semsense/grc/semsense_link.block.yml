id: semsense_link
label: Lossy Link
category: '[semsense]/Receiver'
flags:
  - python
parameters:
  - id: erasure
    label: Erasure Rate
    dtype: real
    default: '0.0'
  - id: seed
    label: Seed
    dtype: int
    default: '0'
    hide: part
inputs:
  - label: reports
    domain: stream
    dtype: byte
    vlen: 128
outputs:
  - label: reports
    domain: stream
    dtype: byte
    vlen: 128
asserts:
  - ${ 0 <= erasure <= 1 }
templates:
  imports: from gnuradio import semsense
  make: semsense.link(${erasure}, ${seed})
  callbacks:
    - set_erasure(${erasure})
documentation: |
  Drops this share of the items. A report may be several items, and so may lose a part. The same
  seed drops the same ones.
file_format: 1
