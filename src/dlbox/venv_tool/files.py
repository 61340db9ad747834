"""Read requirements.txt, pyproject.toml and environment.yml as people write them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Iterator

import tomli
import yaml

from dlbox.text import decode_saved, without_passwords
from dlbox.venv_tool import conda_entries, pip_command, pyproject
from dlbox.venv_tool.host import Refusal
from dlbox.venv_tool.wanted import Wanted

_LARGEST_BYTES = 5 * 2**20
_SHORT_OPTIONS = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
}
# What follows a semicolon is a marker, however much it looks like a pin.
_SEVERAL_PINS = re.compile(r"[\w.-]+==[^\s;]+( +[\w.-]+==[^\s;]+)+(?: +-|$)")
# Options that are passed over in silence. They say how pip is to build or connect, which dlbox-venv sees to.
_NEEDLESS = (
    "--no-build-isolation",
    "--prefer-binary",
    "--trusted-host",
    "--use-feature",
    "--use-pep517",
    "--upgrade",
    "-U",
)


def path_of(text: str, base: Path = Path()) -> Path:
    if "://" in text:
        raise Refusal(f"{without_passwords(text)} is a URL. Download that file, and name it by its path.")
    return base / Path(text).expanduser()


def read(wanted: Wanted, path: Path) -> None:
    if path.is_dir():
        names = ("requirements.txt", "environment.yml", "environment.yaml", "pyproject.toml", "setup.py")
        path = next((path / name for name in names if (path / name).exists()), path / names[0])
    if path.suffix.lower() == ".toml":
        _pyproject(wanted, path)
    elif path.suffix.lower() in (".yml", ".yaml"):
        _conda(wanted, path)
    elif path.name in ("setup.py", "setup.cfg"):
        wanted.add(str(path.resolve().parent), path.parent, str(path), is_editable=True)
    else:
        _requirements(wanted, _text(path), path, ())
    if (pinned := path.with_name(".python-version")).is_file() and (found := re.search(r"3\.\d+", _text(pinned))):
        wanted.favourite_python = found[0]


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_BYTES + 1)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > _LARGEST_BYTES:
        raise Refusal(f"{path} is over {_LARGEST_BYTES >> 20} MiB, so it is no list of packages.")
    return decode_saved(content).replace("\xa0", " ")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each whole line with its number, without comments, and with ${NAME} filled in from the environment."""
    whole = ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        whole += re.sub(r"(^|\s)#.*", "", line).rstrip()
        if whole.endswith("\\"):
            whole = whole[:-1]
        elif whole.strip():
            yield number, re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], name[0]), whole.strip())
            whole = ""


def _requirements(wanted: Wanted, text: str, path: Path, includers: tuple[Path, ...]) -> None:
    for number, line in _lines(text):
        where = f"{path}, line {number},"
        if re.fullmatch(r"[\w.-]+=[\w.+!]+=\S+", line):  # from `conda list --export`
            conda_entries.add(wanted, line, path)
            continue
        packages, options = _packages_and_options(line, where)
        hashes = " ".join(one for one in options if one.startswith("--hash"))
        for one in packages:
            wanted.add(one, path.parent, where, hashes=hashes)
        for option in options:
            _option(wanted, option, where, (*includers, path))


def _packages_and_options(line: str, where: str) -> tuple[list[str], list[str]]:
    """Take a line apart. People paste a whole command from PyTorch's site, with packages among its options."""
    if command := re.match(r"(?:python3? -m )?pip3? install ", line):
        return pip_command.split(line[command.end() :], where)
    if pip_command.has_package_after_switches(line) or _SEVERAL_PINS.match(line):
        return pip_command.split(line, where)
    first, *options = re.split(r"(?:^|\s+)(?=--?[A-Za-z])", line)
    return [first] if first else [], options


def _option(wanted: Wanted, text: str, where: str, files: tuple[Path, ...]) -> None:
    """Apply one option of a requirements file. `files` is the chain of includes, with the present file last."""
    found = re.fullmatch(r"(--[\w-]+|-\w)[ =]*(.*)", text)
    assert found
    option, value, base = _SHORT_OPTIONS.get(found[1], found[1]), found[2].strip("\"'"), files[-1].parent
    if option in ("--requirement", "--constraint"):
        if (other := path_of(value, base)).resolve() in (one.resolve() for one in files):
            raise Refusal(f"{where} includes {value}, which leads back to it.")
        into = wanted if option == "--requirement" else Wanted()
        _requirements(into, _text(other), other, files)
        if into is not wanted:
            wanted.constraints += [*(one.text for one in into.packages), *into.constraints]
    elif option == "--editable":
        # uv installs only a folder in that way.
        wanted.add(value, base, where, is_editable=not value.startswith("git+"))
    elif option in ("--index-url", "--extra-index-url", "--find-links"):
        wanted.add_index(option, value if "://" in value else (base / value).resolve().as_uri())
    elif option in ("--no-index", "--no-binary", "--only-binary"):
        wanted.options.append(f"{option} {value}")
    elif option == "--pre":
        wanted.allows_prereleases = True
    elif option not in (*_NEEDLESS, "--hash", "--require-hashes"):
        wanted.notes.append(f"{where} has {option}, which is passed over.")


def _pyproject(wanted: Wanted, path: Path) -> None:
    try:
        tables = tomli.loads(_text(path))
    except tomli.TOMLDecodeError as error:
        raise Refusal(f"{path} is not valid TOML: {error}.") from None
    pyproject.add(wanted, tables, path)
    for file in (path.parent / name for name in pyproject.requirements_files(tables)):
        _requirements(wanted, _text(file), file, ())


def _conda(wanted: Wanted, path: Path) -> None:
    try:
        found: Any = yaml.load(_text(path).expandtabs(2), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise Refusal(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
    if not (isinstance(found, dict) and isinstance(found.get("dependencies"), list)):
        raise Refusal(f"{path} has no list of dependencies.")
    if others := [one for one in found.get("channels") or () if one not in ("conda-forge", "nodefaults")]:
        wanted.notes.append(
            f"conda's packages come from conda-forge alone, and not from {', '.join(map(str, others))}."
        )
    for entry in found["dependencies"]:
        if isinstance(entry, dict):
            _requirements(wanted, "\n".join(map(str, entry.get("pip") or ())), path, ())
        else:
            conda_entries.add(wanted, str(entry), path)
