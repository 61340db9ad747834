"""The packages in an environment, read from their records, so that its Python need not run."""

from __future__ import annotations

import csv
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Iterable
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

_NATIVE = re.compile(r"\.so(\.[\w.]+)?$")


@dataclass(frozen=True)
class NativeFile:
    path: Path
    digest: str
    size: int | None


@dataclass
class Distribution:
    name: str
    version: str
    record: Path

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def _read(self, name: str) -> str:
        file = self.record / name
        return file.read_text(errors="replace") if file.is_file() else ""

    @property
    def is_copy(self) -> bool:
        """Whether it is only base.py's copy of the record of a package in the shared venv."""
        return (self.record / "COPIED-BY-DLBOX").exists()

    @cached_property
    def origin(self) -> dict[str, Any]:
        """Where it came from, if not from an index, as PEP 610 has it."""
        found: dict[str, Any] = json.loads(self._read("direct_url.json") or "{}")
        return found

    @property
    def is_editable(self) -> bool:
        return bool(self.origin.get("dir_info", {}).get("editable"))

    @property
    def has_lost_its_source(self) -> bool:
        """Whether it was installed from a file or a folder that is gone."""
        url = urlsplit(self.origin.get("url", ""))
        return url.scheme == "file" and not Path(unquote(url.path)).exists()

    @property
    def source(self) -> str:
        """What an installer takes in order to get this very package again. One that is editable also needs -e."""
        origin = self.origin
        below = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
        if vcs := origin.get("vcs_info"):
            return f"{self.name} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}{below}"
        if origin and not self.has_lost_its_source:
            return str(origin["url"]) if self.is_editable else f"{self.name} @ {origin['url']}{below}"
        return f"{self.name}=={self.version}"

    @cached_property
    def requirements(self) -> list[str]:
        """What it needs without any of its extras."""
        lines = re.findall(r"^Requires-Dist: *(\w.*)", self._read("METADATA").partition("\n\n")[0], re.MULTILINE)
        return [line for line in lines if "extra" not in line.partition(";")[2]]

    @cached_property
    def requires(self) -> set[str]:
        return {canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in self.requirements}

    @property
    def files(self) -> list[str]:
        """The paths that its record lists, each relative to site-packages."""
        return [row[0] for row in csv.reader(self._read("RECORD").splitlines()) if row]

    @cached_property
    def native_files(self) -> list[NativeFile]:
        rows = csv.reader(line for line in self._read("RECORD").splitlines() if ".so" in line)
        return [
            NativeFile(self.record.parent / row[0], row[1], int(row[2]) if row[2].isdigit() else None)
            for row in rows
            if len(row) == 3 and _NATIVE.search(row[0])
        ]


def in_folders(folders: Iterable[Path]) -> dict[str, Distribution]:
    """
    The packages in those folders, by name. As in Python, the first folder that has one wins, but a copied record gives
    way to the real one.
    """
    found: dict[str, Distribution] = {}
    for record in (one for folder in folders for one in sorted(folder.glob("*-*.*-info"))):
        name, _, version = record.name.rpartition(".")[0].partition("-")
        one = Distribution(canonicalize_name(name), version.partition("-")[0], record)
        if one.version and (one.name not in found or found[one.name].is_copy):
            found[one.name] = one
    return found


def site_packages(environment: Path) -> list[Path]:
    """An environment's site-packages folders. conda's python3.1 is a link to python3.10, and is left out."""
    return [one for one in sorted(environment.glob("lib/python3*/site-packages")) if not one.parent.is_symlink()]


def of(environment: Path) -> dict[str, Distribution]:
    return in_folders(site_packages(environment))


def versions_in(environment: Path) -> dict[str, str]:
    return {name: one.version for name, one in of(environment).items()}
