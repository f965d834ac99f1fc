# conda env create -f environment.yml, from the root of the checkout.
# On a machine with a GPU, follow it with: pip install '.[cuda13]' (or cuda12, as nvidia-smi shows).
name: partonic
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - dask-core>=2026.7.1
  - distributed>=2026.7.1
  - numpy>=2
  - matplotlib-base>=3.9
  - pyyaml>=6
  - pip:
      - .
