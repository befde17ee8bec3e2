id: semsense_subscriber
label: Report Subscriber
category: '[semsense]/Fusion'
flags:
  - python
  - throttle
parameters:
  - id: site
    label: Site
    dtype: file_open
    default: site.toml
  - id: address
    label: Address
    dtype: string
    default: ''
    hide: part
outputs:
  - label: reports
    domain: stream
    dtype: byte
    vlen: 128
templates:
  imports: from gnuradio import semsense
  make: semsense.subscriber(${site}, ${address})
documentation: |
  Listens for the receivers' reports. An empty address is the site's.
file_format: 1
