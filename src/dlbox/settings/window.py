"""The hours of the week in which a host may be rebooted, read as people type them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

_DAY_MINUTES, _WEEK_MINUTES = 1440, 7 * 1440
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SPELLINGS = (
    (r"[\u2010-\u2015\u2212]|\.\.|\b(to|until|till|through|thru)\b", "-"),
    (r"\b([ap])\.m\.?", r"\1m"),
    (r"(?<=\d)([ap])\.m\.?", r"\1m"),
    (r"\ball day\b", "00:00-24:00"),
    (r"\bdaily\b|\bnightly\b|\b(every|each) ?(day|night)\b", "mon-sun"),
    (r"\bweekends?\b", "sat-sun"),
    (r"\b(week|work)days?\b", "mon-fri"),
    (r"\bnoon\b", "12pm"),
    (r"\bmidnight\b", "12am"),
    (r"\b(and|from|on|every|at)\b|[,&+/]|(?<=[a-z])[.:]", " "),
    (r"\s*-\s*", "-"),
)
_TIME = r"\d{1,2}(?:[:.h]?\d\d)?(?: ?[ap]m\b|h\b)?"
_TOKEN = re.compile(
    rf"(?P<first>[a-z]+) +(?P<begin>{_TIME})-(?P<last>[a-z]+) +(?P<finish>{_TIME})"
    rf"|(?P<start>{_TIME})-(?P<end>{_TIME})"
    r"|(?P<day>[a-z]+)(?:-(?P<other>[a-z]+))?"
    r"|\S+",
    re.ASCII,
)
_EXAMPLE = 'it must be days and hours in the host\'s own time, such as "Sat 06:00-12:00" or "Mon-Fri 22:00-05:00"'


@dataclass(frozen=True)
class Window:
    text: str
    # Every minute of the week in which it is open, counted from the start of Monday.
    minutes: frozenset[int] = field(repr=False)

    def __str__(self) -> str:
        return self.text

    def is_open(self, moment: datetime) -> bool:
        return _minute_of(moment) in self.minutes

    def opens(self, moment: datetime) -> datetime:
        """The first time from this one on at which it is open."""
        return self._first(moment, is_open=True)

    def closes(self, moment: datetime) -> datetime:
        """The first time from this one on at which it is closed, or a week later if it never is."""
        return self._first(moment, is_open=False)

    def _first(self, moment: datetime, *, is_open: bool) -> datetime:
        now = _minute_of(moment)
        fitting = (
            later for later in range(_WEEK_MINUTES) if ((now + later) % _WEEK_MINUTES in self.minutes) == is_open
        )
        return max(moment, moment.replace(second=0, microsecond=0) + timedelta(minutes=next(fitting, _WEEK_MINUTES)))


def _minute_of(moment: datetime) -> int:
    return moment.weekday() * _DAY_MINUTES + moment.hour * 60 + moment.minute


def as_window(value: Any) -> Window | None:
    """Read one window, several, or a list of them. It raises ValueError with what the value must be."""
    parts = list(value) if isinstance(value, list | tuple) else [value]
    if not parts or not all(isinstance(part, str) and part.strip() and len(part) < 500 for part in parts):
        raise ValueError(_EXAMPLE)
    text = ", ".join(" ".join(part.split()) for part in parts)
    if text.lower() in ("always", "any", "anytime", "any time"):
        return None
    spans = [span for part in parts for clause in part.split(";") for span in _spans(clause)]
    if not spans:
        raise ValueError(_EXAMPLE)
    return Window(text, frozenset(minute % _WEEK_MINUTES for span in spans for minute in span))


def _spans(text: str) -> Iterator[range]:
    """
    The ranges of the week's minutes that one clause names. Days go with the hours that follow them or, if the text
    starts with hours, with those before them.
    """
    text = " ".join(text.lower().split())
    if "night" in text and not re.search(r"\d", text):
        raise ValueError(f"{text!r} names no hours, and {_EXAMPLE}")
    for pattern, plain in _SPELLINGS:
        text = re.sub(pattern, plain, text)
    days: list[int] = []
    hours: list[range] = []
    starts_with_days, has_named_days = None, False
    for token in _TOKEN.finditer(text):
        if token["first"]:
            start = _day(token["first"]) * _DAY_MINUTES + _clock(token["begin"])
            end = _day(token["last"]) * _DAY_MINUTES + _clock(token["finish"])
            if end <= start and _day(token["first"]) == _day(token["last"]):
                raise ValueError(f"{token[0]!r} ends before it starts. Name the day on which it ends")
            has_named_days = True
            yield range(start, end if end > start else end + _WEEK_MINUTES)
            continue
        if not (token["day"] or token["start"]):
            raise ValueError(f"{token[0]!r} is neither days nor a range of hours, and {_EXAMPLE}")
        starts_with_days = bool(token["day"]) if starts_with_days is None else starts_with_days
        if days and hours and bool(token["day"]) == starts_with_days:
            yield from _on_days(days, hours)
            days, hours = [], []
        if token["day"]:
            has_named_days = True
            first, last = _day(token["day"]), _day(token["other"] or token["day"])
            days += range(first, first + (last - first) % 7 + 1)
        else:
            hours.append(_hours(token["start"], token["end"]))
    if hours and not days and has_named_days:
        raise ValueError(
            "it is not clear on which days its last hours are. Put each part's days first, and ; between parts"
        )
    if days or hours:
        yield from _on_days(days or list(range(7)), hours or [range(_DAY_MINUTES)])


def _on_days(days: list[int], hours: list[range]) -> Iterator[range]:
    return (range(day * _DAY_MINUTES + one.start, day * _DAY_MINUTES + one.stop) for day in days for one in hours)


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) > 1 and (f"{name}s".startswith(word) or word == f"{name[:3]}s"):
            return number
    if re.fullmatch(r"utc|gmt|[a-z]{1,2}[esd]t", word):
        raise ValueError(f"it takes no time zone, such as {word.upper()}. Give the hours in the host's own time")
    raise ValueError(f"{word!r} is not a day of the week, and {_EXAMPLE}")


def _hours(first: str, last: str) -> range:
    """Minutes from the start of a day. A range that passes midnight ends on the next day."""
    if last.endswith("m") and not (first.endswith("m") or first.startswith("0")) and 60 <= _clock(first) < 13 * 60:
        # In "6-9pm" both are in the evening, and in "11-2pm" the first is in the morning.
        is_same_half = _clock(first) % 720 < _clock(last) % 720
        first += last[-2:] if is_same_half else {"am": "pm", "pm": "am"}[last[-2:]]
    start, end = _clock(first), _clock(last)
    could_be_pm = not last.endswith("m") and not last.startswith("0") and end < 13 * 60
    if start == end:
        raise ValueError(f"{first}-{last} could be read in two ways, since it ends when it starts. Name each end's day")
    if could_be_pm and (first.endswith("pm") or end < start < 13 * 60) and end + 720 > start:
        raise ValueError(f"{first}-{last} could be read in two ways. Use the 24-hour clock, as in 09:00-17:00")
    return range(start, end if end > start else end + _DAY_MINUTES)


def _clock(text: str) -> int:
    """A time of day, such as "9pm" or "21:00", in minutes since midnight."""
    found = re.fullmatch(r"(\d{1,2}?)(?:[:.h]?(\d\d))? ?(am|pm|h)?", text)
    assert found
    hour, minute, has_half = int(found[1]), int(found[2] or 0), found[3] in ("am", "pm")
    if minute > 59 or hour * 60 + minute > _DAY_MINUTES or (has_half and not 1 <= hour <= 12):
        raise ValueError(f"{text} is not a time of day")
    if has_half:
        hour = hour % 12 + (12 if found[3] == "pm" else 0)
    return hour * 60 + minute
