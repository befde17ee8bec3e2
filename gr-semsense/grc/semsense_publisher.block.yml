id: semsense_publisher
label: Report Publisher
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
  - id: address
    label: Address
    dtype: string
    default: ''
    hide: part
inputs:
  - label: reports
    domain: stream
    dtype: byte
    vlen: 128
templates:
  imports: from gnuradio import semsense
  make: semsense.publisher(${site}, ${receiver}, ${address})
documentation: |
  Sends reports to the fusion node over ZeroMQ. An empty address is the site's.

  In replay it waits for the fusion node. Live, it drops what cannot be sent.
file_format: 1
