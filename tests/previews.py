"""Hold a real run to the preview that it printed, by what dpkg and the host's own log show afterwards."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

UNKNOWN = " [known after the install]"
# These go with any transaction, and change nothing that a preview lists.
HOUSEKEEPING = {"refresh apt's package lists", "put apt's sources and pins back", "drop the venvs that were prepared"}
# These happen on the controller, and leave no line on the host.
ELSEWHERE = ("keep the wheel", "wait for ", "follow the running build")


@dataclass
class Promise:
    changes: set = field(default_factory=set)
    # The steps that said that some of their changes could not be known yet.
    open_steps: set = field(default_factory=set)
    # Each package's last version, which is None if it is to go.
    packages: dict = field(default_factory=dict)


def printed(log, name):
    """The lines of a host's previews, in a run that is not dry."""
    lines = []
    for line in re.findall(rf"\[{re.escape(name)}\] (.*)", log):
        twin = re.search(r"It (?:will|would) get the same changes as (.*)\.$", line)
        lines += printed(log, twin[1]) if twin else [line]
    return lines


def promise(lines):
    found, step = Promise(), None
    for line in map(str.strip, lines):
        if heading := re.fullmatch(r"([\w-]+):", line):
            step = heading[1]
        elif line.endswith(UNKNOWN):
            found.open_steps.add(step)
        elif change := re.fullmatch(r"(?:will|would) (.*)", line):
            found.changes.add((step, change[1]))
        elif package := re.fullmatch(r"(add|remove|upgrade|downgrade) ([a-z0-9]\S*) (?:\S+ -> )?(\d\S*)", line):
            found.packages[package[2]] = None if package[1] == "remove" else package[3]
    return found


class Witness:
    """Notes a host's packages and log before a run, to check them after it. It reads from outside, with no SSH."""

    def __init__(self, box):
        self.box = box
        self.packages, self.changes = self._packages(), self._changes()

    def _read(self, path):
        path = Path(f"/proc/{self.box.pid}/root{path}")
        return path.read_text(errors="replace") if path.exists() else ""

    def _packages(self):
        found = {}
        for stanza in self._read("/var/lib/dpkg/status").split("\n\n"):
            fields = dict(re.findall(r"^(Package|Status|Architecture|Version): (.*)$", stanza, re.MULTILINE))
            if fields and not fields["Status"].endswith(("config-files", "not-installed")):
                found[fields["Package"] + ":i386" * (fields["Architecture"] == "i386")] = fields["Version"]
        return found

    def _changes(self):
        return self._read("/var/log/dlbox/changes.jsonl").splitlines()

    def check(self, log, finished):
        said, now = promise(printed(log, self.box.name)), self._packages()
        entries = map(json.loads, filter(None, self._changes()[len(self.changes) :]))
        made = {(one["step"], one["change"]) for one in entries}
        unforeseen = {(step, text) for step, text in made - said.changes if text not in HOUSEKEEPING}
        assert {step for step, _ in unforeseen} <= said.open_steps, (unforeseen, log)

        moved = {name: now.get(name) for name in {*now, *self.packages} if now.get(name) != self.packages.get(name)}
        assert moved.items() <= said.packages.items() or not finished, (moved, said.packages, log)
        assert moved.keys() <= said.packages.keys(), (moved, said.packages, log)
        if finished:
            undone = {text for _, text in said.changes - made if not text.startswith(ELSEWHERE)} - HOUSEKEEPING
            assert not undone, (undone, log)
            assert {name: now.get(name) for name in said.packages} == said.packages, log
