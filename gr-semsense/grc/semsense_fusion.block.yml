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
  - id: users
    label: Access Users
    dtype: int
    default: '0'
    hide: part
inputs:
  - label: reports
    domain: stream
    dtype: byte
    vlen: 128
  - domain: message
    id: queues
    optional: true
    hide: ${ users == 0 }
outputs:
  - domain: message
    id: emitters
    optional: true
  - domain: message
    id: grants
    optional: true
    hide: ${ users == 0 }
  - domain: message
    id: rules
    optional: true
    hide: ${ users == 0 }
  - domain: message
    id: retune
    optional: true
    hide: ${ users == 0 }
    multiplicity: ${ max(users, 1) }
templates:
  imports: from gnuradio import semsense
  make: semsense.fusion(${site}, ${out}, ${overwrite}, ${show})
documentation: |
  Counts and locates the emitters of each interval from the reports that arrived, and posts
  the result as a dict.

  In replay it ends the flowgraph after the last interval.

  For a site with an [access] table, set Access Users to its number of users to show the
  ports for queues and grants.
file_format: 1
