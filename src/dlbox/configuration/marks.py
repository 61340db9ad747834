"""How dlbox marks a file as its own, and a line of someone else's file as disabled."""

from dlbox import paths

DISABLED = b"# Disabled by dlbox: "


def owned(text: str, comment: str = "#") -> bytes:
    """A file's content, under a comment that marks the file as dlbox's own."""
    return f"{comment} {paths.MARK}\n{text}".encode()


def owned_script(text: str) -> bytes:
    return b"#!/bin/sh\n" + owned(text)
