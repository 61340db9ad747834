"""The contract of a read, on this machine's own shell: an answer, or unknown with its cause."""

import subprocess
import sys
from pathlib import Path

import pytest

from dlbox.errors import HostError
from dlbox.progress import Progress
from dlbox.remote import probe, script
from dlbox.remote.gauge import Gauge, Meter
from dlbox.remote.probe import Probe
from dlbox.remote.shell import Shell
from dlbox.unknown import Cause, Unknown
from shared import ROOT


class Local:
    def run(self, text, needs_root=True):
        done = subprocess.run(["sh"], input=text, capture_output=True, text=True)
        return done.returncode == 0, ["Welcome!", *done.stdout.splitlines()]


@pytest.fixture
def read(monkeypatch):
    """Runs scripts, given by name, as one read with a limit of `seconds`."""
    real = script.source

    def run(seconds=60, **scripts):
        texts = {f"read/{name}": real("lib/separately") + text for name, text in scripts.items()}
        monkeypatch.setattr(script, "source", lambda name: texts.get(name) or real(name))
        return Shell(Local(), seconds).read(*(Probe(name, name) for name in scripts)).answers

    return run


def test_nothing_is_an_answer_and_a_failure_is_not(read):
    found = read(
        empty="[ -e /nowhere ] && echo there",
        noisy="echo warning >&2; echo fine",
        piped="echo part; must cat /nowhere | sort",
        exits="echo part; exit 3",
        denied="must sh -c 'echo find: Permission denied >&2; exit 1'",
        absent="must no-such-tool",
    )
    assert (found.pop("empty"), found.pop("noisy")) == (b"", b"fine\n")
    causes = {name: one.cause for name, one in found.items()}
    assert causes == dict.fromkeys(("piped", "exits", "absent"), Cause.FAILED) | {"denied": Cause.NOT_ALLOWED}
    assert "/nowhere: No such file" in str(found["piped"])


def test_a_stuck_read_costs_only_itself_and_is_killed(read, tmp_path):
    found = read(8, first="echo 1", stuck=f"echo part; sh -c 'echo $$ >{tmp_path}/pid; exec sleep 900'", last="echo 2")
    assert (found["first"], found["stuck"].cause, found["last"]) == (b"1\n", Cause.TIMED_OUT, b"2\n")
    state = Path("/proc", (tmp_path / "pid").read_text().strip(), "status")
    assert not state.exists() or "zombie" in state.read_text()


def test_a_stuck_item_costs_only_itself(read):
    reader = "each() { for n; do case $n in 7) sleep 900 ;; 12) must false ;; *) echo $n ;; esac; done; }"
    lines = read(items=f"{reader}; separately each $(seq 15)")["items"].decode().splitlines()
    assert sorted(line for line in lines if not line.isdecimal()) == [
        "unknown\t12\tfalse ended with status 1",
        "unknown\t7\ttimed-out",
    ]
    assert {int(line) for line in lines if line.isdecimal()} == set(range(1, 16)) - {7, 12}


def test_a_mount_point_with_a_space_before_a_digit_keeps_its_name(read):
    places = script.source("lib/unescaped") + r"unescaped '/mnt/disk\0402'; unescaped '/a\134n\040b'; unescaped /plain"
    assert read(places=places)["places"] == b"/mnt/disk 2\n/a\\n b\n/plain\n"


def test_progress_that_cannot_be_read_is_shown_as_none():
    meter = Meter(Gauge("downloading", "/var/cache", 100))
    assert meter.progress(probe.Readings({"progress": Unknown("how far it has come", Cause.FAILED)})) == Progress()


def test_a_cut_garbled_or_oversized_answer_is_an_error():
    def answer(text):
        return Local().run(probe.command([Probe("script", "it", script=text)]))[1][2:]

    whole, huge = answer("echo x"), answer("yes")
    assert max(map(len, huge)) <= 4096  # paramiko takes quadratic time over a long line
    for lines, said in (
        ([], "cut short"),
        ([whole[0], whole[1][:-48]], "cut short"),
        ([whole[0], whole[1][:-54] + "x", whole[2]], "cut short"),
        (huge, "over 16 MiB, most of it about 'script'"),
    ):
        with pytest.raises(HostError, match=said):
            probe.answers(lines, [Probe("script", "it", script="")])


def test_the_type_checker_refuses_a_caller_that_ignores_an_unknown(tmp_path):
    (tmp_path / "careless.py").write_text(
        "from dlbox.checks.in_use import Whole, who_uses\n"
        "from dlbox.steps.context import Context\n"
        "def declare(host: Context) -> object:\n"
        "    return [\n"
        "        host.lookups.leftovers().folders,\n"
        "        host.machine.docker.containers,\n"
        "        who_uses(Whole.CARDS, host.machine.usage).users,\n"
        "    ]\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "mypy", tmp_path / "careless.py"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.stdout.count('Item "Unknown"') == 3, done.stdout
