"""Run a command on a real terminal, and answer its questions as a person would."""

import io
import os
import re
from dataclasses import dataclass

import pexpect

PASSWORD_PROMPT = r"[Pp]assword[^\n]*: "
QUESTION = r"\[y/N\]: |Press enter to execute\.\.\."


def without_codes(raw):
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r", "", raw)


@dataclass
class Conversation:
    status: int
    # All that was sent to the terminal, and the questions that were answered, in order.
    raw: str
    asked: list

    @property
    def said(self):
        return without_codes(self.raw)

    def ends_with(self, status):
        assert self.status == status and "Traceback" not in self.raw, self.said
        return self


def converse(arguments, answers=(), passwords=(), copy_to=None, size=(40, 160), **options):
    """Each question gets the next of `answers`, and each prompt for a password the next of `passwords`."""
    options = {"encoding": "utf-8", "codec_errors": "replace", "timeout": 900, "dimensions": size} | options
    # A size in the environment would overrule the terminal's own.
    options["env"] = {**options.get("env", os.environ), "LINES": str(size[0]), "COLUMNS": str(size[1])}
    child = pexpect.spawn(str(arguments[0]), list(map(str, arguments[1:])), **options)
    child.logfile_read, replies, raw, asked = copy_to, (iter(answers), iter(passwords)), io.StringIO(), []
    with child:
        while (kind := child.expect([QUESTION, PASSWORD_PROMPT + "$", pexpect.EOF])) != 2:
            raw.write(child.before + child.after)
            asked.append((child.before.rpartition("\n")[2] + child.after).strip())
            reply = next(replies[kind], None)
            assert reply is not None, f"nobody expected this question:\n{without_codes(raw.getvalue())}"
            child.sendline(reply)
        raw.write(child.before)
    return Conversation(child.exitstatus, raw.getvalue(), asked)
