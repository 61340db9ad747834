"""A host's runs, from its journal and from changes.jsonl."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec

from dlbox.facts.base import integer
from dlbox.facts.packages import unqualified
from dlbox.records.journal import REFRESH_LISTS, Entry, Item, LoggedChange, Run, Transaction, toolkit_key
from dlbox.remote.probe import Probe, Question, Readings

RECENT = Probe("recent", "its recent changes")


def history(detailed: str | None = None) -> Question[list[Run]]:
    """The runs, oldest first. The one named in `detailed` comes with its paths and its packages."""
    what = f"the files and packages of run {detailed}" if detailed else "its journal"
    probe = Probe("history", what, detailed=detailed, extra_seconds=300 if detailed else 0)
    return Question((probe,), lambda readings: _runs(readings.rows(probe, 2)))


def recent(readings: Readings) -> tuple[LoggedChange, ...]:
    """The last changes, newest first."""
    logged = filter(None, map(_logged, reversed(readings.text(RECENT).split("\n"))))
    return tuple(LoggedChange(one.time, one.run, one.change, one.status or 0, one.key) for one in logged)


def _runs(rows: Sequence[list[str]]) -> list[Run]:
    logged: dict[str, list[Entry]] = {}
    details: dict[str, list[tuple[Entry, list[list[str]]]]] = {}
    own_rows: list[list[str]] = []
    for kind, rest in rows:
        if kind == "logged" and (line := _logged(rest)):
            logged.setdefault(line.run, []).append(line)
        elif kind == "entry":
            entry, own_rows = _entry(*rest.split("\t", 5)), []
            details.setdefault(entry.run, []).append((entry, own_rows))
        else:
            own_rows.append([kind, rest])
    installed = _installed(rest for kind, rest in rows if kind == "now")
    journalled = {
        run: _with_times([_with_details(entry, own, installed) for entry, own in entries], logged.get(run, []))
        for run, entries in details.items()
    }
    marks = {(kind, rest) for kind, rest in rows if kind in ("undone", "closed")}
    order = [name for name in logged if name not in journalled]
    order += _in_order(journalled, [rest for kind, rest in rows if kind == "indexed"])
    return [
        Run(name, tuple(journalled.get(name) or logged[name]), ("undone", name) in marks, ("closed", name) in marks)
        for name in order
    ]


def _in_order(runs: Collection[str], index: Sequence[str]) -> list[str]:
    """Order the runs as the index lists them. One that it has lost goes by its name, which starts with its time."""
    order = [name for name in dict.fromkeys(index) if name in runs]
    for lost in sorted(set(runs) - set(order)):
        order.insert(next((at for at, name in enumerate(order) if name > lost), len(order)), lost)
    return order


def _logged(line: str) -> Entry | None:
    """A line of changes.jsonl, unless it is damaged. A power cut can leave zeros before one."""
    try:
        return _with_key(msgspec.json.decode(line.rpartition("\0")[2].lstrip("\ufeff"), type=Entry))
    except msgspec.DecodeError:
        return None


def _entry(run: str, number: str, status: str, undone: str, has_effect: str, record: str) -> Entry:
    """An entry of the journal. One with a damaged record is kept, since its paths and packages can be put back."""
    try:
        entry = _with_key(msgspec.convert(msgspec.json.decode(record, type=dict) | {"run": run}, Entry))
    except msgspec.DecodeError:
        entry = Entry(run, "unknown", "a change whose record is damaged", reversible=True)
    return replace(entry, number=int(number), status=integer(status), undone=bool(undone), has_effect=bool(has_effect))


def _with_key(entry: Entry) -> Entry:
    """Give a key to a record that an earlier dlbox wrote without one, by the words of its change."""
    if entry.key:
        return entry
    if toolkit := re.fullmatch(r"install CUDA ([\d.]+)", entry.change):
        return replace(entry, key=toolkit_key(toolkit[1]))
    return replace(entry, key=REFRESH_LISTS) if entry.change == "refresh apt's package lists" else entry


def _with_times(entries: Sequence[Entry], logged: Sequence[Entry]) -> list[Entry]:
    times = {(line.step, line.key): line.time for line in logged}
    return [replace(entry, time=times.get((entry.step, entry.key), "")) for entry in entries]


def _installed(lines: Iterable[str]) -> dict[str, tuple[str, list[str]]]:
    """Each package's version, and the names of those that it depends on."""
    found = {}
    for line in lines:
        state, _, relations = line.partition("\t")
        for name, version in _versions([state]).items():
            found[name] = version, re.findall(r"(?:^|[,|])\s*([a-z0-9][a-z0-9.+-]*)", relations)
    return found


def _versions(lines: Iterable[str]) -> dict[str, str]:
    """Versions by name, from lines of "STATE NAME:ARCHITECTURE VERSION". One removed but not purged has ""."""
    found = {}
    for words in map(str.split, lines):
        if len(words) == 3 and words[0] != "not-installed":
            found[unqualified(words[1])] = "" if words[0] == "config-files" else words[2]
    return found


def _with_details(entry: Entry, rows: Sequence[list[str]], installed: Mapping[str, tuple[str, list[str]]]) -> Entry:
    """Add the paths and the packages that read/history.sh has listed after an entry."""

    def lines(wanted: str) -> list[str]:
        return [rest for kind, rest in rows if kind == wanted]

    # To dpkg, a name with no architecture stands for its 32-bit twin too.
    touched = set(map(unqualified, lines("touched")))
    present = {name: one for name, one in installed.items() if {name, name.partition(":")[0]} & touched}
    now = {name: version for name, (version, _) in present.items()}
    automatic = set(lines("automatic"))
    no_longer_automatic = automatic - set(lines("automatic-after")) if "automatic-after" in lines("list") else set()
    packages = Transaction(
        before=_versions(lines("before")),
        # Of a transaction that never ended, whatever it has left counts as its own.
        after=_versions(lines("after")) if "after" in lines("list") else now,
        now=now,
        debs=lines("deb"),
        lost_debs=lines("lost-deb"),
        automatic=sorted(automatic & touched | no_longer_automatic),
        needs={name: needs for name, (_, needs) in present.items()},
    )
    return replace(entry, items=[Item(*rest.split("\t")[:6]) for rest in lines("item")], packages=packages)
