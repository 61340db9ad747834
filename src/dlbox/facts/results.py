"""The benchmark results that a host keeps."""

from contextlib import suppress

from pydantic import ValidationError

from dlbox import paths
from dlbox.facts.base import Probe, Readings
from dlbox.results import Result

# Files are numbered, so their order does not depend on the host's clock.
RESULTS = Probe(
    "results",
    rf"""
set -- {paths.RESULTS}/[0-9]*.json
[ $# -le 10 ] || shift $(($# - 10))
[ ! -e "$1" ] || awk 'FNR == 1 {{ printf "\f" }} {{ print }}' "$@"
""",
)


def results(readings: Readings) -> tuple[Result, ...]:
    """Newest first. A file that is damaged, or from a later dlbox, is passed over and stays as it is."""
    found = []
    for text in readings.text(RESULTS).split("\f"):
        with suppress(ValidationError):
            if text.strip():
                found.append(Result.model_validate_json(text.lstrip("\ufeff")))
    return tuple(reversed(found))
