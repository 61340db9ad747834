"""Make a host's words safe to show."""

import re


def printable(text: str) -> str:
    """Text from a host, with nothing in it that a terminal would act on."""
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def without_passwords(text: str) -> str:
    return re.sub(r"//[^/\s]*@", "//***@", text)
