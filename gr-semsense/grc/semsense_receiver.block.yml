id: semsense_receiver
label: Receiver
category: '[semsense]/Receiver'
flags:
  - python
parameters:
  - id: site
    label: Site
    dtype: file_open
    default: site.toml
  - id: receiver
    label: Receiver
    dtype: string
    default: rx1
  - id: address
    label: Address
    dtype: string
    default: ''
    hide: part
  - id: erasure
    label: Erasure Rate
    dtype: real
    default: '0.0'
  - id: seed
    label: Seed
    dtype: int
    default: '0'
    hide: part
inputs:
  - domain: stream
    dtype: complex
asserts:
  - ${ 0 <= erasure <= 1 }
templates:
  imports: from gnuradio import semsense
  make: semsense.receiver(${site}, ${receiver}, ${address}, ${erasure}, ${seed})
  callbacks:
    - set_erasure(${erasure})
documentation: |
  STFT Features, Report Encoder, Lossy Link and Report Publisher in one block, which is
  faster.

  Site is the ID of a Site block, or the name of a site file. An empty address is the site's.

  Behind a File Source it plays every interval of the file, with no Throttle. Behind a radio it
  runs live.
file_format: 1
