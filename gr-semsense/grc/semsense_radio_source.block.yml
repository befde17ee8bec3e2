id: semsense_radio_source
label: Radio Source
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
  - id: gain_db
    label: Gain (dB)
    dtype: raw
    default: None
outputs:
  - domain: stream
    dtype: complex
asserts:
  - ${ gain_db is None or -100 <= gain_db <= 200 }
templates:
  imports: from gnuradio import semsense
  make: semsense.radio_source(${site}, ${receiver}, ${gain_db})
  callbacks:
    - set_gain_db(${gain_db})
documentation: |
  The SoapySDR radio that the site file names for this receiver. It stamps the samples with
  UTC, notices lost samples even where the driver does not report them, and reopens a radio
  that stalls or is unplugged.

  Gain: None is the site file's. Another gain makes the receiver count as uncalibrated.
file_format: 1
