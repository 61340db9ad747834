"""
What a provisioned desktop answered to the doctor, so that findings are tested with no host.

`DLBOX_RECORD=1 make test ARGS="-k recording"` records it again, which a change to a probe's output calls for.
"""

import gzip
import json
from types import SimpleNamespace

from dlbox import steps
from dlbox.commands.doctor import examine
from dlbox.facts.snapshot import snapshot
from dlbox.remote import probe
from dlbox.remote.probe import Readings
from dlbox.remote.shell import Shell
from dlbox.session import Peers, Session
from shared import ROOT

FILE = ROOT / "tests/recorded/desktop.json.gz"
# One byte for each character, which keeps keyrings whole.
_BYTES = "latin-1"


class _Shell(Shell):
    def __init__(self, read):
        self.read = read


def _session(read, data):
    session = Session(SimpleNamespace(name="desktop", groups=(), operator=None, log=lambda *_: None), data, Peers())
    session.reader.shell = _Shell(read)
    return session


def record(box):
    answers = {}

    def read(*probes, **_):
        readings = Readings(probe.answers(box.sh(f"set +e\n{probe.command(probes)}").splitlines(), probes))
        answers.update({one.name: readings.bytes(one).decode(_BYTES) for one in probes})
        return readings

    data = {key: value for key, value in box.data.items() if key.startswith("dlbox_")}
    examine(_session(read, data))
    return {"data": data, "answers": answers}


def save(recording):
    FILE.write_bytes(gzip.compress(json.dumps(recording).encode(), mtime=0))


def load():
    return json.loads(gzip.decompress(FILE.read_bytes()))


def replay(recording, instead=None, **settings):
    """A session whose host gives the recorded answers, or those in `instead`, and none to any other question."""
    answers = {name: text.encode(_BYTES) for name, text in recording["answers"].items()} | (instead or {})
    data = recording["data"] | {f"dlbox_{key}": value for key, value in settings.items()}
    return _session(lambda *_, **__: Readings(answers), data)


SNAPSHOT = snapshot(steps.reads(()))


def only(answers):
    """The readings of a host that gives these answers, and answers every other read of a snapshot with nothing."""
    nothing = {one.name: b"" for one in SNAPSHOT.probes} | {"files": bytes(1024)}
    return Readings(nothing | {name: one.encode() if isinstance(one, str) else one for name, one in answers.items()})
