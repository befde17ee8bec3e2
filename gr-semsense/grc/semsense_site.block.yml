id: semsense_site
label: Site
category: '[semsense]/Site'
flags:
  - python
  - show_id
  - not_dsp
  - disable_bypass
parameters:
  - id: receivers
    label: Receivers
    dtype: raw
    default: "{'rx1': (0, 0), 'rx2': (1000, 0), 'rx3': (1000, 1000), 'rx4': (0, 1000)}"
  - id: degrees
    label: Places
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['x, y in metres', 'Latitude, longitude']
  - id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
  - id: center_hz
    label: Centre (Hz)
    dtype: real
    default: 446e6
  - id: interval_s
    label: Interval (s)
    dtype: real
    default: '0.1'
    hide: part
  - id: model
    label: Model
    dtype: string
    default: field
    hide: part
  - id: address
    label: Fusion Address
    dtype: string
    default: ''
    hide: ${ 'none' if address else 'part' }
  - id: mode
    label: Mode
    dtype: enum
    default: None
    options: [None, "'live'", "'replay'"]
    option_labels: [By the sources, Live, Replay]
    hide: part
  - id: more
    label: More Settings
    dtype: raw
    default: '{}'
    hide: ${ 'none' if more else 'part' }
# The other blocks' Site field also takes a file name, so Companion must see text in this variable.
value: ${ ', '.join(receivers) }
asserts:
  - ${ isinstance(receivers, dict) and len(receivers) > 0 }
  - ${ isinstance(more, dict) }
  - ${ sample_rate > 0 }
  - ${ interval_s > 0 }
templates:
  imports: from gnuradio import semsense
  var_make: self.${id} = ${id} = semsense.site(${receivers}, ${sample_rate}, ${center_hz}, ${degrees}, ${address}, ${more}, model=${model}, interval_s=${interval_s}, mode=${mode})
documentation: |
  Stands in for a site file. Type this block's ID in the Site field of the other blocks.

  Receivers gives each one's name and place: {'north': (0, 900), 'east': (800, 0)}.

  When every receiver is fed from a File Source, each interval of the files is fused and the
  flowgraph then ends; set Repeat to No. With radios, it runs live. Set Mode only if a file is
  really a pipe from a radio, or if a replay spans several flowgraphs.

  Leave Fusion Address empty if the whole site is in this flowgraph. Otherwise give every
  flowgraph the same Site, with an address such as tcp://127.0.0.1:5599.

  More Settings takes any other keys of a site file: {'band': {'watch': [446.1e6]}}.
file_format: 1
