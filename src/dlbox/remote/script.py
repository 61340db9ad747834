"""A `.sh` file of this folder with its arguments, as text that a host's shell can run."""

import base64
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from dlbox import paths

_FOLDER = Path(__file__).parent


@dataclass(frozen=True, init=False)
class Script:
    """
    A script with its arguments. It declares the named ones in lines such as `: "${folder?}"`, and gets them as
    variables. Any others are a list, which it gets as "$@".

        Script("change/mount", folder="/data")

    Bytes arrive as base64, None and False as an empty word, and another script as text to `eval`. The arguments are
    set by the shell itself, so they never appear in a list of processes.
    """

    name: str
    items: tuple["Argument", ...]
    named: tuple[tuple[str, "Argument"], ...]

    def __init__(self, name: str, /, *items: "Argument", **named: "Argument") -> None:
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "items", items)
        object.__setattr__(self, "named", tuple(named.items()))

    @property
    def text(self) -> str:
        if (given := {name for name, _ in self.named}) != parameters(self.name):
            raise TypeError(f"{self.name} takes {sorted(parameters(self.name))}, and was given {sorted(given)}")
        variables = "".join(f"{name}={shlex.quote(_word(value))}\n" for name, value in self.named)
        return f"set -- {shlex.join(map(_word, self.items))}\n{variables}{source(self.name)}"


Argument = str | int | bytes | Script | None


@cache
def parameters(name: str) -> set[str]:
    """The names of the arguments that a script declares."""
    declarations = re.findall(r"^: (.*)$", source(name), re.MULTILINE)
    return set(re.findall(r"\$\{(\w+)\?\}", " ".join(declarations)))


def _word(argument: Argument) -> str:
    if isinstance(argument, Script):
        return argument.text
    if isinstance(argument, bytes):
        return base64.b64encode(argument).decode()
    return "" if argument is None or argument is False else str(argument)


@cache
def source(name: str) -> str:
    """A script's text, with its libraries put in, and each $DL_NAME that it uses set from `dlbox.paths`."""
    text = _with_libraries(name)
    used = sorted(set(re.findall(r"\$\{?DL_([A-Z_]+)", text)))
    return "".join(f"DL_{one}={shlex.quote(getattr(paths, one))}\n" for one in used) + text


def _with_libraries(name: str) -> str:
    """Put each library in place of the line that includes it. Every other line goes as it is written."""
    text = (_FOLDER / f"{name}.sh").read_text().removeprefix("#!/bin/sh\n")
    return re.sub(r"^\. (lib/[\w-]+)\.sh\n", lambda found: _with_libraries(found[1]), text, flags=re.MULTILINE)


def in_turn(*scripts: Script | None) -> Script:
    """A script that runs these one after another, until one fails."""
    return Script("change/in-turn", *filter(None, scripts))


def words(items: Iterable[str]) -> str:
    """A list that the script splits again, for names that hold no space."""
    return " ".join(items)


def staged(files: Mapping[str, bytes | None]) -> str:
    """Files as `stage` in lib/apt.sh takes them."""
    lines = (f"- {path}" if content is None else f"+{_word(content)} {path}" for path, content in files.items())
    return "\n".join(lines)


def contents(name: str) -> str:
    """A file that is left on a host for people's shells to read, without the lines that are there for shellcheck."""
    return re.sub(r"^(#!|# shellcheck).*\n", "", (_FOLDER / f"{name}.sh").read_text(), flags=re.MULTILINE)


def download_arguments(url: str, proxy: str | None) -> dict[str, str]:
    """The `url`, the `apt_conf` and the `netrc` that lib/download.sh takes."""
    conf = "".join(f'Acquire::{scheme}::Proxy "{proxy}";' for scheme in ("http", "https") if proxy)
    login = login_apart(url)
    if not login["server"]:
        return {"url": url, "apt_conf": conf, "netrc": ""}
    netrc = f"machine {login['server']} login {login['user']}"
    if login["password"]:
        netrc += f" password {login['password']}"
    return {"url": login["url"], "apt_conf": conf, "netrc": netrc}


def login_apart(url: str) -> dict[str, str]:
    """
    The `url` without its login, and the `server`, the `user` and the `password` that lib/git-login.sh takes. A user's
    name alone counts as a login, since it may be a token.
    """
    if not re.match(r"https?://[^/]+@", url):
        return {"url": url, "server": "", "user": "", "password": ""}
    parts = urlsplit(url)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    return {"url": bare.geturl(), "server": f"{bare.scheme}://{bare.netloc}", "user": user, "password": password}
