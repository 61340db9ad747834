"""The requirements in a pyproject.toml, with what Poetry's and uv's own tables say of them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Mapping

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from dlbox.venv_tool.host import Refusal
from dlbox.venv_tool.wanted import Wanted

Table = Mapping[str, Any]


def add(wanted: Wanted, tables: Table, path: Path) -> None:
    project, tools = tables.get("project", {}), tables.get("tool", {})
    uv, poetry = tools.get("uv", {}), tools.get("poetry", {})
    of_poetry = dict(poetry.get("dependencies", {}))
    wanted.limit_python(project.get("requires-python") or _from_poetry(of_poetry.pop("python", "")), str(path))
    sources = {canonicalize_name(name): _listed(value) for name, value in uv.get("sources", {}).items()}
    for text in project.get("dependencies", ()):
        head = re.split(r"(?<=\])|[<>=!~;@(]", text)[0].strip()
        places = [
            one for one in sources.get(canonicalize_name(head.partition("[")[0].strip()), ()) if "index" not in one
        ]
        for source in places:
            _add_placed(wanted, head, source, [text.partition(";")[2], source.get("marker")], path)
        if not places:
            wanted.add(text, path.parent, str(path))
    for name, value in of_poetry.items():
        for entry in _listed({"version": value} if isinstance(value, str) else value):
            _add_poetrys(wanted, name, entry, path)
    for index in (*uv.get("index", ()), *poetry.get("source", ())):
        if index.get("url"):
            wanted.add_index("--extra-index-url", index["url"])
    is_application = uv.get("package") is False or poetry.get("package-mode") is False
    is_built = "build-system" in tables or path.with_name("setup.py").exists()
    if (is_built or "dependencies" in project.get("dynamic", ())) and not is_application:
        wanted.add(str(path.resolve().parent), path.parent, str(path), is_editable=True)
    elif not (project or poetry):
        raise Refusal(f"{path} lists no dependencies, and does not say how to build a package.")


def requirements_files(tables: Table) -> list[str]:
    """The files from which setuptools is told to take the dependencies."""
    dynamic = tables.get("tool", {}).get("setuptools", {}).get("dynamic", {})
    return _listed(dynamic.get("dependencies", {}).get("file", []))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _marked(text: str, markers: list[str | None]) -> str:
    joined = " and ".join(f"({one.strip()})" for one in markers if one and one.strip())
    return f"{text} ; {joined}" if joined else text


def _add_placed(wanted: Wanted, head: str, source: Table, markers: list[str | None], path: Path) -> None:
    """Add a package that comes from git, a URL or a path. `head` is its name with its extras."""
    if "path" in source:
        extras = "".join(head.partition("[")[1:])
        is_editable = bool(source.get("editable") or source.get("develop"))
        wanted.add(_marked(source["path"] + extras, markers), path.parent, str(path), is_editable=is_editable)
        return
    if "git" in source:
        ref = next((f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source), "")
        url = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", source["git"])
        place = f"{'' if url.startswith('git+') else 'git+'}{url}{ref}"
    elif not (place := source.get("url", "")):
        raise Refusal(f"{path} takes {head} from a uv workspace. Use `uv sync`, and then `dlbox-venv check`.")
    below = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    wanted.add(_marked(f"{head} @ {place}{below}", markers), path.parent, str(path))


def _add_poetrys(wanted: Wanted, name: str, entry: Table, path: Path) -> None:
    if entry.get("optional"):
        return
    markers = [entry.get("markers"), f"sys_platform == {entry['platform']!r}" if "platform" in entry else None]
    for limit in SpecifierSet(_from_poetry(entry.get("python", ""))):
        variable = "python_full_version" if limit.version.count(".") > 1 else "python_version"
        markers.append(f"{variable} {limit.operator} {limit.version!r}")
    head = f"{name}[{','.join(entry['extras'])}]" if entry.get("extras") else name
    if entry.keys() & {"git", "path", "url"}:
        _add_placed(wanted, head, entry, markers, path)
    else:
        wanted.add(_marked(head + _from_poetry(entry.get("version", "")), markers), path.parent, str(path))


def _from_poetry(text: str) -> str:
    """Poetry's range of versions, as pip would write it. One that has alternatives is left open."""

    def converted(part: str) -> str:
        found = re.fullmatch(r"([~^]?)(\d+(?:\.\d+)*)(\S*)", part)
        if not found or not found[1]:
            return f"=={part}" if found else part
        numbers = [int(number) for number in found[2].split(".")]
        first_in_use = next((place for place, number in enumerate(numbers) if number), len(numbers) - 1)
        fixed = first_in_use if found[1] == "^" else min(1, len(numbers) - 1)
        return f">={found[2]}{found[3]},<{'.'.join(map(str, [*numbers[:fixed], numbers[fixed] + 1]))}"

    parts = re.findall(r"[<>=!~^]* *[\w.*+]+", text) if "|" not in text else []
    return ",".join(converted(part.replace(" ", "")) for part in parts if part.strip() != "*")
