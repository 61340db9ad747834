"""What each finding's code means, for the page and the reference."""

from dataclasses import dataclass
from importlib import resources

import tomli


@dataclass(frozen=True)
class Code:
    code: str
    means: str
    # Whether or when a deploy mends it.
    heals: str = "no"


@dataclass(frozen=True)
class Group:
    title: str
    codes: list[Code]


def groups() -> list[Group]:
    table = tomli.loads(resources.files("dlbox.checks").joinpath("codes.toml").read_text("utf-8"))
    return [Group(title, [Code(code, **one) for code, one in codes.items()]) for title, codes in table.items()]
