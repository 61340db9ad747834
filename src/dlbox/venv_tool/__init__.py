"""
Make a private Python environment on top of this host's proven framework, or check any environment.

    dlbox-venv torch|tensorflow|jax FOLDER
    dlbox-venv check FOLDER

Neither needs sudo, and neither downloads anything.
"""
