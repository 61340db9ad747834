"""An index of the package versions that a host's repositories offer."""

import re
from collections.abc import Sequence

from dlbox import versions
from dlbox.records.packages import Offer


class Archive:
    def __init__(self, offers: Sequence[Offer] = ()) -> None:
        """`offers` come oldest first."""
        self._listed: dict[tuple[str, str], list[Offer]] = {}
        for offer in offers:
            self._listed.setdefault((offer.source, offer.name), []).append(offer)
        # The newest build of each upstream version, by source and name.
        self.index: dict[tuple[str, str], dict[str, str]] = {}
        for (source, name), listed in self._listed.items():
            # Skip a retired branch, whose newest package is transitional. Ubuntu keeps its first build for ever.
            if listed[-1].transitional:
                continue
            for offer in listed:
                # cuDNN 7 and 8 have one name for all CUDA versions, and tell them apart in the version.
                cuda = re.search(r"\+cuda\d+", offer.version)
                if not offer.transitional:
                    builds = self.index.setdefault((source, name + (cuda[0] if cuda else "")), {})
                    builds[versions.upstream(offer.version)] = offer.version

    def listed(self, name: str, source: str = "distro") -> Sequence[Offer]:
        return self._listed.get((source, name), ())

    def newest(self, name: str, source: str = "distro") -> Offer | None:
        return next(reversed(self.listed(name, source)), None)

    def names(self) -> set[str]:
        return {name for _, name in self._listed}

    def has(self, name: str) -> bool:
        return ("distro", name) in self.index

    def build(self, source: str, name: str, version: str) -> str | None:
        """The argument that asks apt for a package at an upstream version."""
        found = self.index.get((source, name), {}).get(version)
        return f"{name}={found}" if found else None

    def successor(self, series: str) -> int | None:
        """The branch that Ubuntu has retired a series, such as 535 or 535-server, in favour of."""
        offer = self.newest(f"nvidia-kernel-common-{series}")
        found = offer and offer.transitional and re.search(r"-common-(\d{3}(-server)?)", offer.depends)
        if not found or found[1] == series:
            return None
        return self.successor(found[1]) or int(found[1][:3])
