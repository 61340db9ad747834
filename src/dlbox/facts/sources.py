"""Read apt's source lists without apt, which refuses to run at all when two entries conflict."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from urllib.parse import unquote

from dlbox.records.packages import AptSource
from dlbox.records.system import File
from dlbox.remote.probe import Probe

ORIGINS = Probe("origins", "who publishes its repositories")
_FILE = re.compile(r"/etc/apt/(sources\.list|sources\.list\.d/[\w.:-]+\.(list|sources))")
_LINE = re.compile(r"\s*deb\s+(?:\[([^]]*)\]\s*)?(.*)")
_WORD = re.compile(r'(?:"[^"]*"|\[[^]]*\]|\S)+')
_DEB822_NAMES = {"arch": "architectures", "lang": "languages", "target": "targets"}
_NOT_OPTIONS = ("types", "uris", "suites", "components", "enabled")


def parse_sources(files: Mapping[str, File], origins: str = "") -> tuple[AptSource, ...]:
    """Every enabled binary source, in the order that apt reads them. `origins` is the output of read/origins.sh."""
    listed = {
        _letters(name): origin for name, origin in re.findall(r"^\./(.*)_(?:In)?Release:Origin: *(\S+)", origins, re.M)
    }
    found = []
    for path in filter(_FILE.fullmatch, sorted(files)):
        parse = _stanzas if path.endswith(".sources") else _lines
        for source in parse(path, files[path].text):
            found.append(replace(source, origin=listed.get(_letters(f"{source.place}/dists/{source.suite}"))))
    return tuple(found)


def _letters(place: str) -> str:
    """
    Only the letters and digits of a URL or of a list's name, so that the two can be compared. apt names a list after
    its URL, with some of the punctuation escaped and the rest replaced.
    """
    return re.sub("[^A-Za-z0-9]", "", unquote(place))


def _words(text: str) -> list[str]:
    """The words of a one-line entry. As in apt, quotes and brackets may hold spaces, and the quotes are dropped."""
    return [word.replace('"', "") for word in _WORD.findall(text)]


def _lines(path: str, text: str) -> Iterator[AptSource]:
    for line in text.split("\n"):
        found = _LINE.fullmatch(line.partition("#")[0])
        if found and len(words := _words(found[2])) > 1:
            pairs = (option.partition("=")[::2] for option in _words(found[1] or ""))
            options = {_DEB822_NAMES.get(name, name): value.replace(",", " ") for name, value in pairs}
            uri, suite, *components = words
            yield AptSource(path, uri.rstrip("/"), unquote(suite), tuple(map(unquote, components)), options)


def _stanzas(path: str, text: str) -> Iterator[AptSource]:
    from debian.deb822 import Deb822  # slow to import

    # To apt, a line of spaces ends no stanza, so the fields after it take the place of those before it.
    lines = [line for line in text.split("\n") if not line.isspace()]
    for stanza in Deb822.iter_paragraphs(lines, use_apt_pkg=False):
        fields = {name.lower(): str(value) for name, value in stanza.items()}
        enabled = fields.get("enabled", "yes").strip().lower() not in ("no", "false", "off", "0", "disable")
        if enabled and "deb" in fields.get("types", "").split():
            options = {name: value for name, value in fields.items() if name not in _NOT_OPTIONS}
            components = tuple(fields.get("components", "").split())
            for uri in fields.get("uris", "").split():
                for suite in fields.get("suites", "").split():
                    yield AptSource(path, uri.rstrip("/"), suite, components, options)
