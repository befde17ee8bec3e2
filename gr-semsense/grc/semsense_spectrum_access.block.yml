id: semsense_spectrum_access
label: Spectrum Access
category: '[semsense]/Spectrum Access'
flags:
  - python
parameters:
  - id: plan
    label: Plan
    dtype: raw
    default: None
  - id: center_hz
    label: Centre (Hz)
    dtype: real
    default: 915e6
    hide: ${ 'all' if plan else 'none' }
  - id: channels
    label: Channels
    dtype: raw
    default: '20'
    hide: ${ 'all' if plan else 'none' }
  - id: width_hz
    label: Channel Width (Hz)
    dtype: raw
    default: samp_rate / 20
    hide: ${ 'all' if plan else 'none' }
  - id: slot_s
    label: Slot (s)
    dtype: real
    default: '0.01'
    hide: ${ 'all' if plan else 'none' }
  - id: sense_s
    label: Sensing (s)
    dtype: real
    default: '0.0025'
    hide: ${ 'all' if plan else 'none' }
  - id: users
    label: Users
    dtype: int
    default: '1'
    hide: ${ 'all' if plan else 'none' }
  - id: policy
    label: Policy
    dtype: string
    default: tacan
  - id: exclude
    label: Excluded Channels
    dtype: int_vector
    default: '[]'
    hide: ${ 'all' if plan else 'part' }
  - id: switch_cost
    label: Switching Cost
    dtype: real
    default: '0.0'
    hide: part
  - id: latency_slots
    label: Latency (slots)
    dtype: int
    default: '1'
    hide: ${ 'all' if plan else 'none' }
  - id: live
    label: Live
    dtype: bool
    default: 'True'
    options:
      - 'True'
      - 'False'
    option_labels:
      - 'Yes'
      - 'No'
    hide: ${ 'all' if plan else 'none' }
inputs:
  - domain: message
    id: channels
    optional: false
  - domain: message
    id: queues
    optional: true
outputs:
  - domain: message
    id: grants
    optional: true
  - domain: message
    id: rules
    optional: true
  - domain: message
    id: retune
    optional: true
    multiplicity: ${ plan.users if plan else users }
asserts:
  - ${ 0 <= sense_s <= slot_s }
  - ${ users >= 1 }
  - ${ latency_slots >= 1 }
templates:
  imports: from gnuradio import semsense
  make: |-
    % if str(plan) == 'None':
    semsense.spectrum_access(${center_hz}, ${channels}, ${width_hz}, ${slot_s}, ${sense_s}, ${users}, ${policy}, ${exclude}, ${switch_cost}, ${latency_slots}, ${live})
    % else:
    semsense.spectrum_access.from_plan(${plan}, ${policy}, ${switch_cost})
    % endif
  callbacks:
    - set_policy(${policy})
documentation: |
  Grants a channel to each user that has a packet. Channels, slot and sensing must be those
  of the Occupancy block. Until the first message on queues, every user counts as having one.

  Channels is a number side by side around the centre, or a list of offsets from it in Hz.

  Each retune port suits the command port of a Soapy or UHD block. Live, a grant that is
  late by the host's clock is dropped and counted.

  With an Access Plan's ID in Plan, the channels and timing come from there.
file_format: 1
