id: semsense_link_meter
label: QT GUI Link Meter
category: '[semsense]/Displays'
flags: [python]
parameters:
  - id: shows
    label: Shows
    dtype: string
    default: throughput
    options: [throughput, delay, loss, harm]
    option_labels: [Throughput, Delay, Loss, Harm to primaries]
  - id: shown_s
    label: Shown (s)
    dtype: real
    default: '30'
    hide: part
  - id: average_s
    label: Average (s)
    dtype: real
    default: '2'
    hide: part
  - id: gui_hint
    label: GUI Hint
    dtype: gui_hint
    hide: part
inputs:
  - domain: message
    id: stats
    optional: false
asserts:
  - ${ 0 < average_s <= shown_s <= 3600 }
templates:
  imports: from gnuradio import semsense
  make: |-
    semsense.link_meter(${shows}, ${shown_s}, ${average_s})
    ${gui_hint() % ('self.' + id + '.widget')}
documentation: |
  Draws one measure of a link over time. Connect the stats of a Packet Receiver for throughput
  or delay, of a Packet Transmitter for loss, or of Simulated Air for harm.
file_format: 1
