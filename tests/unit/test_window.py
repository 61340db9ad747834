"""Maintenance windows (`dlbox_window`) and lengths of time, as people type them."""

from datetime import datetime, timedelta

import pytest

from dlbox.settings import SettingsError, load

MONDAY = datetime(2026, 1, 5)


def window(typed):
    return load({"dlbox_window": typed}).window


def hours(typed):
    """The whole hours of the week that are open, counted from the start of Monday."""
    return [hour for hour in range(168) if window(typed).is_open(MONDAY + timedelta(hours=hour))]


@pytest.mark.parametrize(
    "typed",
    [
        "Sat 06:00-12:00",
        " saturday 6-12 ",
        "Saturdays 6am \u2013 12pm",
        "SAT 0600-1200",
        "sat. 6.00 to 12.00",
        "every Saturday from 6 a.m. until noon",
        "06:00-12:00 Sat",
        "Sat, 6h-12h",
        "Sat: 06:00\u00a0-\u00a012:00",
        "Sat 06:00 - Sat 12:00",
        ["Sat 6-9", "Sat 9-12"],
    ],
)
def test_one_window_in_many_spellings(typed):
    assert hours(typed) == list(range(126, 132))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Sun 22:00-02:00", [0, 1, 166, 167]),
        ("Sun 10pm-2am", [0, 1, 166, 167]),
        ("Sun 22-2", [0, 1, 166, 167]),
        ("Mon 6-9pm", [18, 19, 20]),
        ("Mon 11-1pm", [11, 12]),
        ("Mon 22:00-24:00", [22, 23]),
        ("Mon 10pm to midnight", [22, 23]),
        ("Mon, Weds and Thurs 03:00-04:00", [3, 51, 75]),
        ("Sat-Mon 3-4", [3, 123, 147]),
        ("weekends", list(range(120, 168))),
        ("weekdays 1-2; Sun 5-6, 8-9", [1, 25, 49, 73, 97, 149, 152]),
        ("03:00-04:00", list(range(3, 168, 24))),
        ("daily 03:00-04:00", list(range(3, 168, 24))),
        ("Mon all day, Tue 06:00-07:00", [*range(24), 30]),
        ("Mon; Wed 10pm-11pm", [*range(24), 70]),
        ("Mon 06:00-7pm", list(range(6, 19))),
        ("Fri 22:00 to Mon 01:00", [0, *range(118, 168)]),
    ],
)
def test_days_and_hours(typed, meant):
    assert hours(typed) == meant


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("Sat 9-5", "two ways"),
        ("Sat 9am-5", "two ways"),
        ("Sat 6pm-9", "two ways"),
        ("Sat 06:00-06:00", "two ways"),
        ("Sat 06:00", "neither days nor a range"),
        ("Sat 25:00-26:00", "not a time of day"),
        ("Sat 6-12 UTC", "host's own time"),
        ("nightly", "names no hours"),
        ("02:00-04:00, Sat 06:00-12:00", "on which days"),
        ("02:00-04:00 daily, Sat 06:00-12:00", "on which days"),
        ("Sat 10pm-Sat 2am", "ends before it starts"),
        ("S 6-12", "not a day"),
        ("first Saturday", "not a day"),
        ("", "days and hours"),
        (6, "days and hours"),
        (False, "days and hours"),
    ],
)
def test_what_is_unclear_is_refused(typed, cause):
    with pytest.raises(SettingsError, match=f"dlbox_window.*{cause}"):
        window(typed)


def test_when_it_opens_and_closes():
    saturday, inside = window("Sat 06:00-12:00"), datetime(2026, 1, 10, 11, 59, 30)
    assert saturday.opens(MONDAY) == datetime(2026, 1, 10, 6) and saturday.opens(inside) == inside
    assert saturday.closes(inside) == datetime(2026, 1, 10, 12)
    assert saturday.opens(saturday.closes(inside)) == datetime(2026, 1, 17, 6)
    assert window("always") is None


@pytest.mark.parametrize("typed", ["36h", "1.5 days", "1d12h", "1 day and 12 hours", " 2160 MIN "])
def test_a_length_of_time(typed):
    assert load({"dlbox_hold_limit": typed}).hold_limit == 36 * 3600


@pytest.mark.parametrize("typed", [14, "1 month", "3d!", "-1d", True])
def test_a_length_needs_its_unit(typed):
    with pytest.raises(SettingsError, match="with its unit"):
        load({"dlbox_hold_limit": typed})
