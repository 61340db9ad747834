"""Tables for a terminal."""

from collections.abc import Iterable, Mapping

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from dlbox.checks import Finding
from dlbox.records.machine import Machine
from dlbox.report import measurements
from dlbox.text import printable

_STYLES = {"error": "red", "warning": "yellow", "info": "dim"}
_INDENT = " " * 10
_MOST_ITEMS = 6


def text(words: str, style: str = "") -> Text:
    """Words that rich shows as they are. In a plain string, it would read a host's square brackets as markup."""
    return Text(printable(words), style=style)


def console() -> Console:
    return Console() if Console().is_terminal else Console(width=140)


def plain(table: RenderableType) -> str:
    silent = Console(width=120, force_terminal=False)
    with silent.capture() as capture:
        silent.print(table)
    return capture.get().rstrip()


def benchmark_table(machine: Machine) -> Table:
    """The table of a host's newest result."""
    table = Table("GPU", "Test", "Result", box=box.SIMPLE_HEAD, show_edge=False)
    for result in machine.results[:1]:
        for card in result.gpus:
            rows = [(rate.title, _against_peak(rate)) for rate in measurements.rates(machine, card)]
            rows += measurements.details(card)
            for index, row in enumerate(rows or [("", "busy, and left alone" if card.busy else "not measured")]):
                table.add_row(text("" if index else str(card)), *map(text, row))
        for row in measurements.box(result):
            table.add_row("", *map(text, row))
    return table


def survey_table(survey: Mapping[str, str]) -> Table:
    table = Table(box=None, show_header=False)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for title, words in survey.items():
        table.add_row(text(title, "dim"), text(words))
    return table


def print_findings(console: Console, findings: Iterable[Finding]) -> None:
    """Print findings with their fixes. Only the terminal breaks a line, so that a command can be copied whole."""
    for finding in findings:
        severity = text(f"  {finding.severity:8}", _STYLES[finding.severity])
        lines = [severity + text(f"{finding.code}: ", "bold") + text(finding.message)]
        lines += [text(f"{_INDENT}- {item}") for item in finding.items[:_MOST_ITEMS]]
        if more := finding.items[_MOST_ITEMS:]:
            lines.append(text(f"{_INDENT}- and {len(more)} more"))
        for line in (*lines, text(f"{_INDENT}{finding.fix}", "cyan")):
            console.print(line, soft_wrap=True)


def _against_peak(rate: measurements.Rate) -> str:
    if rate.rate is None:
        return "failed"
    peak = f"{rate.rate / rate.peak:4.0%} of the peak, {rate.peak:.1f}" if rate.peak else "the peak is unknown"
    return f"{rate.rate:7.1f} {rate.unit:8} {peak}"
