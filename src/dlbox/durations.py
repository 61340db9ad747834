"""Lengths of time as people type them. It also runs on the hosts, as part of dlbox-hold."""

import re

_UNITS = {
    "s|secs?|seconds?": 1,
    "m|mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
    "d|days?": 86400,
    "w|wks?|weeks?": 604800,
}
_PART = re.compile(r"(\d{1,6}(?:\.\d+)?) *([a-z]+)[ ,]*(?:and )?", re.ASCII)


def seconds_in(text: str) -> int:
    """Read a length such as "90m", "3 days" or "1d12h". It raises ValueError with what the text must be."""
    typed = text.strip().lower()
    if typed == "0":
        return 0
    parts = [(float(count), _length_of(unit)) for count, unit in _PART.findall(typed)]
    # "1M" may mean a month.
    if re.search(r"\d *M\b", text) or not parts or _PART.sub("", typed) or not all(length for _, length in parts):
        raise ValueError("it must be a length of time with its unit, such as 90m, 12h or 3d")
    return round(sum(count * length for count, length in parts))


def _length_of(unit: str) -> int:
    return next((length for names, length in _UNITS.items() if re.fullmatch(names, unit)), 0)


def in_words(seconds: int) -> str:
    """A length in the largest unit that it has two of, rounded down."""
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"
