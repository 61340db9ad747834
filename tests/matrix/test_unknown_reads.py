"""Each read in turn fails, hangs or is forbidden on a real host, under a deploy, the doctor, an undo and a prune."""

import subprocess

import pytest

from dlbox import steps
from dlbox.checks.diagnosis import diagnose
from dlbox.commands import single_step
from dlbox.commands.doctor import examine
from dlbox.engine import apply
from dlbox.errors import HostError
from dlbox.remote import script
from dlbox.remote.shell import Shell
from dlbox.report import usage
from dlbox.session import Peers, Session
from dlbox.session.outcome import STOPS
from dlbox.steps import prune, undo
from dlbox.unknown import if_known

pytestmark = pytest.mark.matrix
PROFILE, OLD, LEASED = "/etc/profile.d/dlbox-cuda.sh", *(f"/opt/dlbox/venvs/torch-{name}" for name in ("old", "leased"))
FAULTS = {
    "fails": ("echo half an answer; exit 2", "failed"),
    "hangs": ("echo half an answer; sleep 900", "timed out"),
    "is forbidden": ("must setpriv --reuid kim --regid kim --clear-groups cat /etc/shadow", "not allowed"),
}
STATE = f"""
find /etc /usr/local /opt -newer /root/start ! -type d ! -name ld.so.cache ! -path {PROFILE} ! -path '{OLD}/*'
ls {PROFILE} {OLD}/file {LEASED}/file 2>&1 | grep -c 'No such' || true; cat /var/lib/dpkg/status {PROFILE} 2>&1 | md5sum
"""
TOOLS = (
    "awk cat df dmesg dpkg dpkg-query find flock grep head ldconfig modinfo readlink realpath sed sort stat tail tar tr"
)


class Rig:
    """dlbox's own code in this process, on a host that it reaches through its namespaces. One read can be spoilt."""

    groups, name = (), "desktop"

    def __init__(self, box, monkeypatch):
        self.box, self.asked, self.spoilt, self.said = box, {}, {}, []
        real_source, real_read = script.source, Shell.read

        def read(shell, *probes, **options):
            self.asked |= {one.name: one.what for one in probes}
            # A read that is spoilt is given up sooner than a real one would be.
            for one in probes:
                monkeypatch.setitem(vars(one), "extra_seconds", 0)
            shell._read_seconds = 2 if any(f"read/{one.name}" in self.spoilt for one in probes) else 60
            return real_read(shell, *probes, **options)

        def source(name):
            return f"{self.spoilt[name]}\n{real_source(name)}" if name in self.spoilt else real_source(name)

        monkeypatch.setattr(Shell, "read", read)
        monkeypatch.setattr(script, "source", source)

    def run(self, text, needs_root=True):
        environment = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        done = subprocess.run(self.box.root_shell()[:-1], input=text.encode(), capture_output=True, env=environment)
        return done.returncode == 0, done.stdout.decode(errors="replace").splitlines()

    def log(self, text, level="info"):
        self.said.append(text)

    def listen(self, listener):
        pass

    def session(self):
        self.said.clear()
        session = Session(self, self.box.data, Peers(lambda: [session], lambda: [session]))
        return session

    def deploy(self):
        session = self.session()
        try:
            apply.converge(session, steps.wanted(session.settings))
        except STOPS as error:
            return str(error)
        found = diagnose(session.machine, session.settings, session.reader.stack())
        return " ".join(map(str, (*found, *session.outcome.findings)))

    def doctor(self):
        found = examine(self.session(), ask_repositories=True)
        serious = [str(one) for one in found.findings if one.severity != "info"]
        idle = if_known(lambda: usage.is_safe_to_reboot(found.machine.status))
        assert not idle, "a job is running"
        return " ".join(serious)

    def undo(self):
        return self._make(undo.step())

    def prune(self):
        return self._make(prune.STEP)

    def _make(self, step):
        report = single_step.make(self.session(), step, None, self.said.append)
        return " ".join([report.error or "", *report.notes])


@pytest.fixture
def rig(lab, monkeypatch):
    """Its last run wrote the profile. It has an old venv, one that kim's environment stands on, and a job."""
    box = lab.provisioned()
    box.sh(f"rm {PROFILE}")
    lab.deploy(box).ok()
    box.sh(f"""
        site=lib/python3.13/site-packages; mkdir -p {LEASED}/$site /home/kim/env/$site; touch {LEASED}/file
        echo "stand_on('{LEASED}/$site', '')" >/home/kim/env/$site/_dlbox_base.py
        runuser -u kim -- ln -s /home/kim/env /opt/dlbox/environments/{LEASED.rpartition("/")[2]}.1002.0
        rm -rf /var/backups/dlbox; cp -a /var/lib/dlbox-journal {PROFILE} /root; touch /root/start
    """)
    box.start_job()
    return Rig(box, monkeypatch)


def put_back(box, command):
    box.sh(f"""
        rm -rf /var/lib/dlbox-journal /run/dlbox.owner {PROFILE}; cp -a /root/dlbox-journal /var/lib
        [ {command} = deploy ] || cp -p /root/dlbox-cuda.sh {PROFILE}; mkdir -p {OLD}; touch {OLD}/file
    """)
    return box.sh(STATE)


@pytest.mark.parametrize("command", ["deploy", "doctor", "undo", "prune"])
@pytest.mark.parametrize(
    "fault", [one if one == "fails" else pytest.param(one, marks=pytest.mark.long) for one in FAULTS]
)
def test_a_command_does_its_work_or_nothing_and_says_what_it_could_not_see(rig, command, fault):
    untouched = put_back(rig.box, command)
    assert "could not see" not in getattr(rig, command)()
    done, reads = rig.box.sh(STATE), dict(rig.asked)
    assert (done == untouched) == (command == "doctor") and len(reads) > 30
    spoiler, cause = FAULTS[fault]
    for name, what in reads.items():
        put_back(rig.box, command)
        rig.spoilt = {f"read/{name}": spoiler}
        said, state = getattr(rig, command)(), rig.box.sh(STATE)
        assert state in (untouched, done), (name, said)
        # An undo or a prune that did not need this read has done its work, and has nothing to tell.
        if command in ("deploy", "doctor") or state == untouched:
            assert f"could not see {what}" in said and cause in said, (name, said)


@pytest.mark.parametrize("name", ["fetchable", "kept-venv"])
def test_a_new_venv_is_not_begun_while_its_source_is_unknown(rig, name):
    rig.box.data |= {"dlbox_tensorflow": "2.20", "dlbox_pip_index": rig.box.data["dlbox_pip_index"] + "-gone"}
    untouched = put_back(rig.box, "deploy")
    for spoiler, cause in FAULTS.values():
        rig.spoilt = {f"read/{name}": spoiler}
        said = rig.deploy()
        assert f"could not see {rig.asked[name]}" in said and cause in said and rig.box.sh(STATE) == untouched, said


@pytest.mark.parametrize("tool", TOOLS.split())
def test_a_tool_that_fails_makes_nothing_seem_absent(rig, tool):
    rig.box.program(tool, "exit 2")
    for command in ("doctor", "deploy", "prune"):
        rig.box.sh(f"mv /usr/local/sbin/{tool} /root/{tool}; touch /root/start")
        before = put_back(rig.box, "doctor")
        rig.box.sh(f"cp -p /root/{tool} /usr/local/sbin")
        try:
            said = getattr(rig, command)()
        except HostError as error:  # without it, the host cannot answer at all
            said = str(error)
        rig.box.sh(f"rm /usr/local/sbin/{tool}; mkdir -p {OLD}; touch {OLD}/file")
        assert rig.box.sh(STATE) == before, (command, said)
        if command == "doctor":
            assert not said or "could not see" in said or "cut short" in said, said
            assert "A deploy would" not in said.replace("A deploy would stop", ""), said
        rig.box.sh(f"mv /root/{tool} /usr/local/sbin")
