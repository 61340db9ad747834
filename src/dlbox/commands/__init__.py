"""What each of dlbox's commands does on one host. `dlbox.cli` parses their options and prints their results."""
