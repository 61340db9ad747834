"""Showing progress never harms the work that it shows."""

import subprocess
import sys

import gevent
import pytest
from gevent.event import Event

from dlbox import progress
from dlbox.remote.script import Script
from dlbox.remote.shell import Shell


class Host:
    """Its change ends as soon as its progress is asked for. That read then lasts until `may_answer` is set."""

    name = "ws1"

    def __init__(self):
        self.is_asked, self.may_answer, self.has_answered = Event(), Event(), Event()

    def run(self, text, needs_root=True):
        if "the-change" in text:
            return self.is_asked.wait(60), []
        self.is_asked.set()
        self.may_answer.wait(60)
        lines = subprocess.check_output(["sh"], input=text, text=True).splitlines()
        self.has_answered.set()
        return True, lines


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_read_that_outlasts_its_change_is_neither_cut_off_nor_drawn(monkeypatch, capsys, is_slow):
    monkeypatch.setattr(progress, "is_live", lambda: True)
    host, stream = Host(), sys.stderr
    if not is_slow:
        host.is_asked.rawlink(lambda _: gevent.spawn_later(0.1, host.may_answer.set))
    Shell(host, 60).apply(Script("change/watch", "the-change"), {"step": "test", "change": "wait", "key": "wait"})
    assert not (is_slow and host.has_answered.is_set()), "the run has waited for the read"
    host.may_answer.set()
    assert host.has_answered.wait(60)
    gevent.idle()
    assert sys.stderr is stream and capsys.readouterr().err == ""


def test_work_goes_on_when_its_terminal_has_gone():
    program = """if True:
        import os
        from dlbox import progress
        os.environ["TERM"] = "xterm"
        window, terminal = os.openpty()
        os.dup2(terminal, 2)
        with progress.line("ws1", "install") as first, progress.line("ws2", "install") as second:
            first(progress.Progress())
            second(progress.Progress())
            os.close(window)
            first(progress.Progress())
        print("finished")
    """
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "finished\n"
