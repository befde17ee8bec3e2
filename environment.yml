# conda env create -f environment.yml && conda activate semsense && make demo
name: semsense
channels:
  - conda-forge
dependencies:
  - gnuradio-core=3.10
  - gnuradio-grc=3.10
  - gnuradio-qtgui=3.10
  - gnuradio-soapy=3.10
  - make
  - pip
  - soapysdr
