"""Show what the checks found. Nothing here decides anything, and text from a host stays text."""
