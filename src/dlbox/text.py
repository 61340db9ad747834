"""Read a host's words, and make them safe to show."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

_SECRET_NAME = (
    r"--?(?:[\w.-]*[-_.])?(?:\w*(?:key|token|secret|password)|passwd|passphrase|pass|pwd|pw|credentials?|auth)"
)
# Within one argument, as in a script that is given to a shell.
_SECRET_OPTION = re.compile(
    rf"""(?i)((?<!\S){_SECRET_NAME}\s+|\b(?:bearer|wandb login)\s+|(?<!\S)(?:-u|--user)\s+[^\s:]+:|\bsshpass -p\s*)"""
    r"""(?:"[^"]*"|'[^']*'|(?!--)\S+)"""
)
_VALUE = re.compile(r"=[^&]*")
# Hugging Face's, GitHub's, GitLab's, OpenAI's and Anthropic's, and Slack's.
_BARE_TOKEN = re.compile(r"\b(?:hf_|gh[opsu]_|github_pat_)[A-Za-z0-9_]{20,}|\b(?:glpat|sk|xox[abp])-[\w-]{20,}")


def decode(content: bytes) -> str:
    """Text as any editor may have saved it. This is for reading: a file that is rewritten stays bytes throughout."""
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", errors="replace"))


def decode_saved(content: bytes) -> str:
    """As `decode`, for a file that a person has saved on the controller. PowerShell's `>` writes UTF-16."""
    return decode(content.decode(json.detect_encoding(content), errors="replace").encode())


def printable(text: str) -> str:
    """Text from a host, with nothing in it that a terminal would act on."""
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def without_passwords(text: str) -> str:
    """Hide what a URL may hold of a secret: its login, the values of its query, and conda's token."""
    text = re.sub(r"//[^/\s]*@", "//***@", text)
    text = re.sub(r"(://[^/\s]+/t/)[^/\s]+", r"\1***", text)
    return re.sub(r"""(://[^\s?'"]+\?)([^\s#'"]*=[^\s#'"]*)""", lambda url: url[1] + _VALUE.sub("=***", url[2]), text)


def has_secret(text: str) -> bool:
    return without_secrets(text) != text


def without_secrets(text: str) -> str:
    """Also hides the value of anything that is named like a password, a token or a key."""
    name = r"""(?i)((?:pass\w*|secret|token(?!izer)|credential|auth|key)[\w-]*["']?\s*[=:]\s*(?:bearer |basic )?)"""
    return re.sub(name + r"""("[^"]*"|'[^']*'|[^\s,]+)""", r"\1***", without_passwords(text))


def command_without_secrets(arguments: Sequence[str]) -> str:
    """A command line with whatever looks like a password, a token or a key hidden, however it is passed."""
    # People leave the slashes of a password unescaped.
    text = re.sub(r"://[^\s/:]*:\S*@", "://***@", without_secrets(" ".join(_hidden(arguments))))
    return _BARE_TOKEN.sub("***", _SECRET_OPTION.sub(r"\1***", text))


def _hidden(arguments: Sequence[str]) -> Iterator[str]:
    """A whole argument is hidden, since a password may hold spaces."""
    for before, argument in zip(["", *arguments], arguments):
        name, equals, _ = argument.partition("=")
        if re.fullmatch(_SECRET_NAME, before, re.IGNORECASE) and not argument.startswith("--"):
            yield "***"
        elif equals and re.fullmatch(_SECRET_NAME, name, re.IGNORECASE):
            yield f"{name}=***"
        else:
            yield argument


def size(count: float) -> str:
    """A number of bytes, in words."""
    for unit, factor in (("GB", 1e9), ("MB", 1e6)):
        if abs(count) >= factor:
            return f"{count / factor:.1f} {unit}"
    return f"{count / 1e3:.0f} kB"


def several(names: Sequence[str], most: int = 5) -> str:
    """A list in words, which names only the first few."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def with_last_line_ended(content: bytes) -> bytes:
    """A file's bytes, ready for one more line."""
    return content if content.endswith(b"\n") or not content else content + b"\n"
