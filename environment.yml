# From the checkout: conda env create -f environment.yml
# conda-forge lacks LiteRT, so the package and its locked dependencies come from pip.
name: kinrepro
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .
