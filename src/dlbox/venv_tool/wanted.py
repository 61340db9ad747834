"""What an environment is to hold, from whichever files and arguments it was given in."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from dlbox.text import without_passwords
from dlbox.venv_tool.host import Refusal

# Names that people write, whose packages on the index only fail with a message.
_REAL_NAMES = {"pytorch": "torch", "sklearn": "scikit-learn"}
_ARCHIVE = re.compile(r"\.(whl|zip|tar\.\w+|tgz)$")
_TORCH_INDEX = re.compile(r"https?://download\.pytorch\.org/whl(?:/(cu\d+|cpu))?(?:/torch_stable\.html)?/?")


@dataclass(frozen=True)
class Package:
    """One requirement. `text` is as uv takes it. One that is given by its place may have no `requirement`."""

    text: str
    requirement: Requirement | None = None
    # The URL or the absolute path that it comes from, if not from an index.
    place: str | None = None

    @property
    def name(self) -> str | None:
        return canonicalize_name(self.requirement.name) if self.requirement else None

    @property
    def as_constraint(self) -> str | None:
        """The versions that it allows, if it limits them."""
        if not (self.requirement and self.requirement.specifier):
            return None
        marker = f" ; {self.requirement.marker}" if self.requirement.marker else ""
        return f"{self.name}{self.requirement.specifier}{marker}"

    @property
    def is_source(self) -> bool:
        return bool(self.place and not self.place.partition("#")[0].endswith(".whl"))

    @property
    def folder(self) -> Path | None:
        return Path(self.place) if self.place and os.path.isdir(self.place) else None

    def __str__(self) -> str:
        return self.name or without_passwords(self.place or self.text)


@dataclass
class Wanted:
    packages: list[Package] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    python: SpecifierSet = field(default_factory=SpecifierSet)
    # The Python to try first, and the build of PyTorch, such as "cu118", that the file's indexes lead to.
    favourite_python: str | None = None
    favourite_build: str | None = None
    index: str | None = None
    extra_indexes: list[str] = field(default_factory=list)
    # Other lines of a requirements file that uv takes as they are, such as --find-links.
    options: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    # Whether the packages are installed exactly as listed, with no regard to what they require.
    is_exact: bool = False
    allows_prereleases: bool = False
    notes: list[str] = field(default_factory=list)

    def named(self, name: str, python: str) -> list[Requirement]:
        """The requirements of that package that apply on that Python."""
        found = (one.requirement for one in self.packages if one.requirement and one.name == name)
        return [one for one in found if applies_on(one, python)]

    def limit_python(self, text: str, where: str) -> None:
        text = text.strip()
        exact = re.fullmatch(r"(?:==?|python)? *(3\.\d+)(?:\.[\d*]+)?", text)
        try:
            self.python &= SpecifierSet(f"=={exact[1]}.*" if exact else text)
        except InvalidSpecifier:
            raise Refusal(f"{where} names Python {text!r}, which is no version such as 3.10.") from None

    def add_index(self, option: str, url: str) -> None:
        """
        Note an index that a file names. One of PyTorch's own is taken only as a hint at the build that the author had,
        since dlbox chooses the one for these cards.
        """
        if official := _TORCH_INDEX.fullmatch(url):
            self.favourite_build = official[1] or self.favourite_build
        elif option == "--index-url":
            self.index = url
        elif option == "--extra-index-url":
            self.extra_indexes.append(url)
        else:
            self.options.append(f"{option} {url}")

    def add(self, text: str, base: Path, where: str, *, is_editable: bool = False, hashes: str = "") -> None:
        """Add a requirement as pip would take it. A relative path counts from `base`, or else from here."""
        bare, *marker = re.split(r" *; *(?=[(\"']|[a-z_]+ *(?:[<>]|[=!~]=|in |not ))", text, maxsplit=1)
        is_file = _ARCHIVE.search(bare) and "@" not in bare
        requirement = None if is_editable or is_file else _parse(" ; ".join([bare, *marker]))
        if requirement and not requirement.url:
            self._add_named(requirement, hashes, where)
            return
        if marker and not _may_apply(marker[0], where):
            return
        text = bare
        given = requirement.url if requirement and requirement.url else text
        place = re.sub(r"\[[\w, .-]+\]$", "", given)
        if not re.match(r"[a-z+]+://", place) or place.startswith("file:"):
            path = Path(unquote(re.sub("^file:(//)?", "", place))).expanduser()
            found = next(filter(_is_package, (base / path, path, base.parent / path)), None)
            if not found and requirement:
                # `pip freeze` in a conda environment names the folders in which conda's packages were built.
                self.notes.append(f"{requirement.name} is taken from the index, since {path} is not here.")
                self._add_named(Requirement(requirement.name), "", where)
                return
            if not found:
                raise Refusal(
                    f"{where} has {without_passwords(text)!r}, which is neither a package's name nor its path."
                )
            uri, extras, place = found.resolve().as_uri(), given[len(place) :], str(found.resolve())
            text = f"{_head(requirement)} @ {uri}" if requirement else uri + extras
        text = " ; ".join([text, *marker])
        self.packages.append(Package(f"{'-e ' if is_editable else ''}{text} {hashes}".strip(), requirement, place))

    def _add_named(self, requirement: Requirement, hashes: str, where: str) -> None:
        name = canonicalize_name(requirement.name)
        if name == "python":
            self.limit_python(str(requirement.specifier), where)
        elif name != "pkg-resources":  # Ubuntu's `pip freeze` lists it, and no index has it
            if name in _REAL_NAMES:
                self.notes.append(f"{name} is taken to mean {_REAL_NAMES[name]}.")
                requirement.name, hashes = _REAL_NAMES[name], ""
                requirement.specifier = SpecifierSet() if name == "sklearn" else requirement.specifier
            self.packages.append(Package(f"{requirement} {hashes}".strip(), requirement))


def applies_on(requirement: Requirement, python: str) -> bool:
    """Whether a requirement's marker, if it has one, holds on a Python such as 3.10."""
    versions = {"python_version": python, "python_full_version": f"{python}.99"}
    return not requirement.marker or requirement.marker.evaluate(versions)


def _may_apply(marker: str, where: str) -> bool:
    """Whether a marker holds on this host. One that depends on the Python is left to uv."""
    try:
        return Marker(marker).evaluate() or "python" in marker
    except InvalidMarker:
        raise Refusal(f"{where} has the marker {marker!r}, which pip would not take.") from None


def _is_package(path: Path) -> bool:
    return path.is_file() or any((path / name).exists() for name in ("pyproject.toml", "setup.py"))


def _head(requirement: Requirement) -> str:
    return requirement.name + (f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else "")


def _parse(text: str) -> Requirement | None:
    # Older pips took ">=1.2.*", and conda's users write "numpy=1.2".
    for spelling in (
        text,
        re.sub(r"([<>]=?[\d.]*\d)\.\*", r"\1", text),
        re.sub(r"^([\w.-]+)=([\d.]+)$", r"\1==\2.*", text),
    ):
        try:
            return Requirement(spelling)
        except InvalidRequirement:
            continue
    return None
