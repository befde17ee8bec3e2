id: semsense_site_source
label: Site Source
category: '[semsense]/Sources'
flags:
  - python
  - throttle
parameters:
  - id: site
    label: Site
    dtype: file_open
    default: site.toml
  - id: receiver
    label: Receiver
    dtype: string
    default: rx1
outputs:
  - domain: stream
    dtype: complex
templates:
  imports: from gnuradio import semsense
  make: semsense.site_source(${site}, ${receiver})
documentation: |
  Plays the source that the site file names for this receiver: a radio, a recording or the
  simulator.
file_format: 1
