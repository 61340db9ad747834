"""Provision GPU workstations with pyinfra. The public names are in `dlbox.deploys` and `dlbox.facts`."""
