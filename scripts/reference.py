"""Write docs/reference/ from the source. `make reference` runs this, and a test holds the pages to it."""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import click

from dlbox import connections, deploys, facts, project
from dlbox.checks import codes
from dlbox.cli import main
from dlbox.durations import in_words
from dlbox.settings import PREFIX, keys, read

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "docs/reference"
_MARK = "<!-- `make reference` writes this page from the source. -->"
_FORMATS = {
    "Paths": "paths",
    "The freeze": "configuration.driver_pins",
    "The journal": "records.journal",
    "Rounds and holds": "rollout.records",
    "Benchmark results": "records.results",
    "Built wheels": "controller.wheel_store",
}
_HOST_COMMANDS = {"dlbox-venv": "venv_tool", "dlbox-hold": "hold_tool.__main__"}
_SHARED_OPTIONS = ("limit", "data", "same_sudo_password", "as_json")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (" | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) for row in (headings, *rows))
    head, *body = (f"| {line} |" for line in lines)
    return "\n".join([head, "|---" * len(headings) + "|", *body])


def markdown(docstring: str | None) -> str:
    """A docstring in pyinfra's style, with its arguments as a list and its example as a block of code."""
    text, _, example = inspect.cleandoc(docstring or "").partition(".. code:: python")
    text = re.sub(r"(?m)^\+ (\w+):", r"- `\1`:", text.strip())
    return f"{text}\n\n```python\n{textwrap.dedent(example).strip()}\n```" if example else text


def settings_page() -> Iterator[str]:
    yield from ("# Settings", markdown(keys.__doc__))
    source = inspect.getsource(keys.Settings)
    body, lines = ast.parse(source).body[0].body, source.splitlines()
    sections: dict[str, list[tuple[str, str, str]]] = {}
    for field, after in pairwise(body):
        if isinstance(field, ast.AnnAssign):
            heading = next(line for line in reversed(lines[: field.lineno]) if line.startswith("    # "))
            default = getattr(keys.Settings(), field.target.id)
            shown = "unset" if default in (None, (), {}) else f"`{default!r}`"
            if read.as_length in getattr(keys.Settings.__annotations__[field.target.id], "__metadata__", ()):
                shown = in_words(default)
            sections.setdefault(heading.strip("# "), []).append(
                (f"`{PREFIX}{field.target.id}`", shown, after.value.value)
            )
    for heading, rows in sections.items():
        yield from (f"## {heading}", table(("Key", "Default", "Meaning"), rows))


def findings_page() -> Iterator[str]:
    yield "# Findings"
    yield (
        "A finding has a stable `code`, a `severity` (`error`, `warning` or `info`), a `message` with the evidence,\n"
        "and a `fix`. The deploy, the doctor, the benchmark and the report share them.\n"
        '"Heals" tells whether a deploy mends it.'
    )
    for group in codes.groups():
        rows = ((f"`{one.code}`", one.means, one.heals) for one in group.codes)
        yield from (f"## {group.title}", table(("Code", "Means", "Heals"), rows))


def _options(context: click.Context, *, shared: bool) -> str:
    parameters = [one for one in context.command.params if isinstance(one, click.Option)]
    is_over_hosts = any(one.name == "limit" for one in parameters)
    chosen = (one for one in parameters if (is_over_hosts and one.name in _SHARED_OPTIONS) == shared)
    rows = [(f"`{record[0]}`", record[1]) for one in chosen if (record := one.get_help_record(context))]
    return table(("Option", "Meaning"), rows) if rows else ""


def _help(command: click.Command) -> str:
    """With what follows a form feed, which --help leaves out."""
    text = inspect.cleandoc((command.help or "").replace("\f", "<more>")).replace("<more>", "")
    return re.sub(r"\x08\n((?:.+\n)+)", lambda block: textwrap.indent(block[1], "    "), text)


def _command(command: click.Command, parent: click.Context) -> Iterator[str]:
    context = click.Context(command, parent, command.name)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    yield from (f"{'#' * len(context.command_path.split())} {context.command_path}", f"    {usage}", _help(command))
    yield _options(context, shared=False)
    for _, below in sorted(getattr(command, "commands", {}).items()):
        yield from _command(below, context)


def commands_page() -> Iterator[str]:
    top = click.Context(main, info_name="dlbox")
    yield from ("# Commands", _help(main), "Every command that takes an INVENTORY has these options.")
    yield _options(click.Context(main.commands["status"], top), shared=True)
    for _, command in sorted(main.commands.items()):
        yield from _command(command, top)
    for name, module in _HOST_COMMANDS.items():
        yield from (
            f"## {name}",
            re.sub(r"(?m)^  ", "    ", markdown(importlib.import_module(f"dlbox.{module}").__doc__)),
        )
        if name == "dlbox-venv":
            options = importlib.import_module("dlbox.venv_tool.__main__").make_parser()._actions
            listed = (
                one for one in options if one.option_strings and one.dest != "help" and "SUPPRESS" not in one.help
            )
            rows = (
                (f"`{', '.join(one.option_strings)} {one.metavar or ''}`".replace(" `", "`"), one.help)
                for one in listed
            )
            yield table(("Option", "Meaning"), rows)


def public_calls() -> dict[object, list[object]]:
    """Each public module, with its functions, classes and methods."""
    blocks = [one for name, one in vars(project.Project).items() if not name.startswith("_")]
    return {
        deploys: [getattr(deploys, name) for name in deploys.__all__],
        project: [project.Project, *blocks],
        facts: [getattr(facts, name) for name in facts.__all__],
        connections: [connections.use_safe_defaults],
    }


def _signature(call: object) -> str:
    if inspect.isclass(call) and call.__module__.startswith("dlbox.facts"):
        return ""
    signature = inspect.signature(call)
    plain = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    return f"    {call.__qualname__}{signature.replace(parameters=plain, return_annotation=signature.empty)}"


def api_page() -> Iterator[str]:
    yield "# The Python API"
    for module, calls in public_calls().items():
        yield from (f"## {module.__name__}", markdown(module.__doc__))
        for call in calls:
            yield from (f"### {call.__qualname__}", _signature(call), markdown(call.__doc__))


def files_page() -> Iterator[str]:
    yield "# Files and formats"
    for heading, module in _FORMATS.items():
        # Its first line says what the heading does.
        yield from (f"## {heading}", markdown(importlib.import_module(f"dlbox.{module}").__doc__).partition("\n\n")[2])


def pages() -> dict[Path, str]:
    makers = (api_page, commands_page, files_page, findings_page, settings_page)
    return {
        FOLDER / f"{make.__name__.removesuffix('_page')}.md": "\n\n".join([_MARK, *filter(None, make())]) + "\n"
        for make in makers
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text)
