"""The steps behind the building blocks of `dlbox.project`."""
