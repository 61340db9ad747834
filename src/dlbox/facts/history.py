"""A host's runs, from its journal and from changes.jsonl."""

from contextlib import suppress
from dataclasses import replace

import msgspec

from dlbox.facts.base import integer
from dlbox.journal import Entry, Item, Run
from dlbox.remote.probe import Probe, Readings


def probe(detailed_run: str | None = None) -> Probe:
    return Probe("history", (detailed_run,), extra_seconds=300 if detailed_run else 0)


def runs(readings: Readings) -> list[Run]:
    """Oldest first. A line that is damaged is passed over."""
    logged: dict[str, list[Entry]] = {}
    journalled: dict[str, list[Entry]] = {}
    undone, entry = set(), None
    for kind, rest in readings.rows(probe(), 2):
        with suppress(msgspec.DecodeError, ValueError):
            if kind == "logged":
                line = msgspec.json.decode(rest.lstrip("\ufeff"), type=Entry)
                logged.setdefault(line.run, []).append(line)
            elif kind == "undone":
                undone.add(rest)
            elif kind == "entry":
                entry = None
                entry = _entry(*rest.split("\t", 5))
                journalled.setdefault(entry.run, []).append(entry)
            elif entry:
                _add_detail(entry, kind, rest)
    order = [*(name for name in logged if name not in journalled), *journalled]
    return [Run(name, tuple(journalled.get(name) or logged[name]), name in undone) for name in order]


def _entry(run: str, number: str, status: str, undone: str, has_effect: str, record: str) -> Entry:
    entry = msgspec.convert(msgspec.json.decode(record, type=dict) | {"run": run}, Entry)
    return replace(entry, number=int(number), status=integer(status), undone=bool(undone), has_effect=bool(has_effect))


def _add_detail(entry: Entry, kind: str, rest: str) -> None:
    packages = entry.packages
    states = {"before": packages.before, "after": packages.after, "now": packages.now}
    lists = {"deb": packages.debs, "lost-deb": packages.lost_debs, "automatic": packages.automatic}
    if kind == "item":
        entry.items.append(Item(*rest.split("\t")[:7]))
    elif kind in states:
        state, name, version = rest.split()
        states[kind][name.removesuffix(":amd64").removesuffix(":all")] = "" if state == "config-files" else version
    elif kind in lists:
        lists[kind].append(rest)
