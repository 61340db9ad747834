"""The base of the records that pyinfra prints as facts."""

from dataclasses import asdict
from typing import Any


class Record:
    def to_json(self) -> dict[str, Any]:
        """pyinfra calls this to print a fact."""
        values: dict[str, Any] = asdict(self)  # type: ignore[call-overload]
        return values
