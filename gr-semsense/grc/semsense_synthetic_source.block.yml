id: semsense_synthetic_source
label: Synthetic Source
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
  - id: seed
    label: Seed
    dtype: int
    default: '0'
  - id: intervals
    label: Intervals
    dtype: int
    default: '100'
  - id: scenes
    label: Scenes
    dtype: enum
    default: None
    options: [None, "'town'", "'field'", "'reference'"]
    option_labels: [By the model, Town, Field, Reference]
outputs:
  - domain: stream
    dtype: complex
asserts:
  - ${ seed >= 0 }
  - ${ intervals >= 0 }
templates:
  imports: from gnuradio import semsense
  make: semsense.synthetic_source(${site}, ${receiver}, ${seed}, ${intervals}, scenes=${scenes})
documentation: |
  Stands in for a radio. Gives what this receiver hears of simulated emitters: a town whose
  stations last, or field or reference scenes that are new in each interval. Sources
  with the same seed hear the same scenes.

  With Intervals at 0 it runs without end, by the host's clock.
file_format: 1
