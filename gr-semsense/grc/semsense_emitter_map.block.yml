id: semsense_emitter_map
label: QT GUI Emitter Map
category: '[semsense]/Displays'
flags:
  - python
parameters:
  - id: site
    label: Site
    dtype: file_open
    default: site.toml
  - id: gui_hint
    label: GUI Hint
    dtype: gui_hint
    hide: part
inputs:
  - domain: message
    id: emitters
templates:
  imports: from gnuradio import semsense
  make: |-
    semsense.emitter_map(${site})
    ${gui_hint() % ('self.' + id + '.widget')}
documentation: |
  Draws the receivers, each interval's emitters, and the tracks with their 90 % circles.

  Connect it to the emitters port of Fusion, with the same Site.
file_format: 1
