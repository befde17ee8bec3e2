id: semsense_access_plan
label: Access Plan
category: '[semsense]/Spectrum Access'
flags: [python, show_id, not_dsp, disable_bypass]
parameters:
  - id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
  - id: center_hz
    label: Centre (Hz)
    dtype: real
    default: 915e6
  - id: channels
    label: Channels
    dtype: raw
    default: '20'
  - id: width_hz
    label: Channel Width (Hz)
    dtype: raw
    default: samp_rate / 20
  - id: slot_s
    label: Slot (s)
    dtype: real
    default: '0.02'
  - id: sense_s
    label: Sensing (s)
    dtype: real
    default: '0.004'
  - id: users
    label: Users
    dtype: int
    default: '1'
  - id: live
    label: Live
    dtype: bool
    default: 'False'
    options: ['True', 'False']
    option_labels: ['Yes', 'No']
  - id: permitted_hz
    label: Permitted (Hz)
    dtype: raw
    default: '[]'
  - id: latency_slots
    label: Latency (slots)
    dtype: int
    default: '1'
    hide: part
  - id: first_share
    label: Node 0's Share
    dtype: real
    default: '0.5'
  - id: guard_s
    label: Guard (s)
    dtype: real
    default: '0.0002'
    hide: part
  - id: passband
    label: Passband
    dtype: real
    default: '1.0'
    hide: part
  - id: fixed_gain
    label: Fixed Gain
    dtype: bool
    default: 'True'
    options: ['True', 'False']
    option_labels: ['Yes', 'No']
    hide: part
# For Companion, which may not be able to import the plan's class: text to show, with some of its fields.
value: ${ type('Plan', (str,), dict(sample_rate=sample_rate, center_hz=center_hz, slot_s=slot_s, sense_s=sense_s, users=users))('%g MHz' % (center_hz / 1e6)) }
asserts:
  - ${ 0 < sense_s < slot_s }
  - ${ users >= 1 }
  - ${ latency_slots >= 1 }
  - ${ 0 < first_share <= 1 }
  - ${ isinstance(permitted_hz, (list, tuple)) }
templates:
  imports: from gnuradio import semsense
  var_make: self.${id} = ${id} = semsense.access_plan(${sample_rate}, ${center_hz}, ${channels}, ${width_hz}, ${slot_s}, ${sense_s}, ${users}, ${live}, ${permitted_hz}, ${latency_slots}, ${first_share}, ${guard_s}, ${passband}, ${fixed_gain})
documentation: |
  The channels and timing of a secondary network. Type this block's ID in the Plan field of
  the other blocks. Stock blocks can use plan.sample_rate and plan.center_hz.

  Channels is a number side by side around the centre, or a list of offsets from it in Hz.
  Users is how many channels are granted at once. Set Live for a radio.

  Permitted names the channels that you may transmit on, by their centres or by ranges:
  [915.05e6, (914.2e6, 914.8e6)]. If it is empty, a simulation uses every channel, and a live
  flowgraph sends nothing.
file_format: 1
