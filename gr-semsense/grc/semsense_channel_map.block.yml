id: semsense_channel_map
label: QT GUI Channels and Grants
category: '[semsense]/Displays'
flags:
  - python
parameters:
  - id: slots
    label: Slots Shown
    dtype: int
    default: '200'
  - id: gui_hint
    label: GUI Hint
    dtype: gui_hint
    hide: part
inputs:
  - domain: message
    id: in
asserts:
  - ${ 2 <= slots <= 10000 }
templates:
  imports: from gnuradio import semsense
  make: |-
    semsense.channel_map(${slots})
    ${gui_hint() % ('self.' + id + '.widget')}
documentation: |
  Draws each channel over time as idle, busy, granted or unknown.

  Connect channels and grants ports to it, or the emitters port of Fusion for a site with an
  [access] table.
file_format: 1
