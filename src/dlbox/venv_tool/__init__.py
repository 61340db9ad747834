"""
Make a Python environment that runs on this host's cards, or find out why one does not. None of this needs sudo.

  dlbox-venv -r requirements.txt FOLDER       also pyproject.toml or environment.yml
  dlbox-venv torch==2.0.1 numpy FOLDER        any packages; "torch", "tensorflow" or "jax" alone needs no download
  dlbox-venv add [-r FILE] [PACKAGE ...] FOLDER
  dlbox-venv check FOLDER                     try any venv or conda environment, and name what is wrong
  dlbox-venv nvcc FOLDER                      give it the compilers that match its PyTorch
  dlbox-venv rebuild FOLDER                   make it again with the same packages, as after an OS upgrade
"""
