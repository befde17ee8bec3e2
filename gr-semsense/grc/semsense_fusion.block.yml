id: semsense_fusion
label: Fusion
category: '[semsense]/Fusion'
flags:
  - python
parameters:
  - id: site
    label: Site File
    dtype: file_open
    default: site.toml
  - id: out
    label: JSON Lines File
    dtype: file_save
    default: ''
  - id: overwrite
    label: Overwrite
    dtype: bool
    default: 'False'
    options:
      - 'True'
      - 'False'
    option_labels:
      - 'Yes'
      - 'No'
  - id: show
    label: Print
    dtype: bool
    default: 'True'
    options:
      - 'True'
      - 'False'
    option_labels:
      - 'Yes'
      - 'No'
inputs:
  - label: reports
    domain: stream
    dtype: byte
    vlen: 128
outputs:
  - domain: message
    id: emitters
    optional: true
templates:
  imports: from gnuradio import semsense
  make: semsense.fusion(${site}, ${out}, ${overwrite}, ${show})
documentation: |
  Counts and locates the emitters of each interval from the reports that arrived, and posts
  the result as a dict.

  In replay it ends the flowgraph after the last interval.
file_format: 1
