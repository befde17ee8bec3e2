id: semsense_fusion
label: Fusion
category: '[semsense]/Fusion'
flags:
  - python
parameters:
  - id: site
    label: Site
    dtype: file_open
    default: site.toml
  - id: out
    label: JSON Lines File
    dtype: file_save
    default: ''
  - id: transmissions
    label: Transmissions File
    dtype: file_save
    default: ''
    hide: part
  - id: geojson
    label: GeoJSON File
    dtype: file_save
    default: ''
    hide: part
  - id: report_log
    label: Report Log
    dtype: file_save
    default: ''
    hide: part
  - id: dashboard
    label: Dashboard
    dtype: string
    default: ''
    hide: ${ 'none' if dashboard else 'part' }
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
asserts:
  - ${ 0 <= users <= 256 }
templates:
  imports: from gnuradio import semsense
  make: semsense.fusion(${site}, ${out}, ${overwrite}, ${show}, ${transmissions}, ${geojson}, ${report_log}, dashboard=${dashboard})
documentation: |
  Counts, locates and tracks the emitters of each interval from the reports that arrived, and posts
  the result as a dict. Feed it from a Report Subscriber.

  Site is the ID of a Site block, or the name of a site file.

  A file that is left empty is not written. Transmissions are CSV if the name ends so, and else
  JSON Lines. The report log is for calibrating, or fusing again. Dashboard is a port, or
  127.0.0.1 for any free one.

  In replay it ends the flowgraph after the last interval.

  For a site with an [access] table, set Access Users to its number of users to show the
  ports for queues and grants.
file_format: 1
