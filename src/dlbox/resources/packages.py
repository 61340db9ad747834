"""One apt transaction, which installs and removes together."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from dlbox import catalog, paths, versions
from dlbox.records.packages import Simulation
from dlbox.remote.gauge import Gauge
from dlbox.remote.script import Script, in_turn, staged, words
from dlbox.resources.base import Change, Item, Present, Resource
from dlbox.text import size

_DRIVER_CORE = r"libcuda1|libnvidia-compute|nvidia-kernel-common-\d|nvidia.*-dkms"


class Purpose(Enum):
    # A part of the stack, for which sources and pins may just have been written.
    STACK = "stack"
    # The driver's own step decides which of its transactions need an idle host.
    DRIVER = "driver"
    # It mends what is broken, so apt cannot tell beforehand what those after it will have to do.
    REPAIR = "repair"
    # Tools that a step needs on its way.
    TOOLS = "tools"


@dataclass(frozen=True)
class Limits:
    """What apt may not do in a transaction, whatever its solver would like."""

    # The pattern of the packages that apt may remove.
    removable: str = ""
    # The version that any part of a driver in it must have. `core_only` checks just the main parts, and a driver
    # that no package owns allows none.
    driver: str | None = None
    driver_is_packaged: bool = True
    core_only: bool = False

    def breach(self, simulation: Simulation) -> str | None:
        """What apt would do beyond these limits, in words."""
        gone = [name for name, (_, new) in simulation.packages.items() if not new]
        if others := [name for name in gone if not re.fullmatch(self.removable, name)]:
            return f"also remove {' '.join(others)}. Remove them yourself if they are not needed"
        for name, (_, new) in simulation.packages.items():
            fits = self.driver_is_packaged and versions.upstream(new) == self.driver
            if self.driver is None or not new or name.startswith("linux-") or fits:
                continue
            if self.core_only and re.match(_DRIVER_CORE, name):
                return f"really install {name} {new}. Set dlbox_driver to a version that the repository has"
            if not self.core_only and catalog.moves_with_driver(name, new):
                return f"install {name} {new} over driver {self.driver}. Choose a toolkit from NVIDIA's repository"
        return None


@dataclass(frozen=True)
class Handling:
    """How a transaction is carried out."""

    # The version of gcc that `cc` means while it runs, for DKMS.
    gcc: int | None = None
    # To run once the packages are downloaded, and once they are installed. A failure of either undoes it.
    before: Script | None = None
    after: Script | None = None
    # To run once a failed transaction has been undone.
    recovery: Script | None = None
    # Packages to mark afterwards as installed only for another's sake, and as wanted for their own.
    automatic: Sequence[str] = ()
    manual: Sequence[str] = ()
    # Whether a package may take over a file of another, which does not say that it is replaced.
    overwrite: bool = False
    # Whether the old packages are kept, and whether anything else that it replaces is lost.
    keeps_debs: bool = True
    loses_files: bool = False


@dataclass(frozen=True)
class Packages(Resource):
    """
    One apt transaction. Its `pins` stand in for files of /etc/apt/preferences.d only while apt runs, so a failure
    leaves the old pins.
    """

    # Up to its first colon, it also names its folder in the cache.
    key: str
    description: str
    install: Sequence[str] = ()
    remove: Sequence[str] = ()
    # Packages to remove along with their configuration.
    purge: Sequence[str] = ()
    pins: Mapping[str, bytes | None] = field(default_factory=dict)
    verb: str = "install"
    # Whether the step has found something wanting that the packages' names and versions would not show.
    due: bool = False
    purpose: Purpose = Purpose.STACK
    limits: Limits = field(default_factory=Limits)
    handling: Handling = field(default_factory=Handling)
    needs_idle: bool = False
    # Whether it replaces the libraries of a driver that works, so that it must be taken back unless the new one does.
    is_swap: bool = False
    advice: str = ""
    stands_alone = True

    @property
    def identity(self) -> str:
        return self.key

    def compare(self, present: Present) -> tuple[Any, Any] | None:
        """Say whether the transaction is needed. The change's `after` is None until apt has simulated it."""
        planned = [change.resource for change in present.planned if isinstance(change.resource, Packages)]
        coming = {argument for other in planned for argument in other.install}
        met = all(one in coming or present.machine.has_exactly(one) for one in self.install)
        wanted = self.due or self.verb != "install" or not met
        return (None, None) if wanted and self not in planned else None

    @property
    def request(self) -> dict[str, str]:
        """The pins, the verb and the packages, as the scripts take them."""
        removals = (f"{name}-" for name in (*self.remove, *self.purge))
        return {"pins": staged(self.pins), "verb": self.verb, "packages": words([*self.install, *removals])}

    @property
    def is_reversible(self) -> bool:
        return self.handling.keeps_debs and not self.handling.loses_files

    @property
    def changes_stack(self) -> bool:
        return self.purpose is not Purpose.TOOLS

    @property
    def interrupts_host(self) -> bool:
        return self.is_swap

    @property
    def folders(self) -> list[str]:
        in_toolkits = any(name.startswith("cuda-") for name in self.install)
        return ["/usr", "/etc", "/var/lib", "/var/cache", *(["/usr/local"] if in_toolkits else [])]

    def disturbs_jobs(self, change: Change) -> bool:
        if self.purpose is Purpose.DRIVER or not (change.known and change.after):
            return False
        moved = change.after.packages.items()
        return any(
            re.match(catalog.CUDA_LIBRARIES, name) or (name.startswith("lib") and catalog.moves_with_driver(name, old))
            for name, (old, _) in moved
            if old
        )

    def objection(self, simulation: Simulation) -> str | None:
        """Why the transaction must not be made: apt refuses it, or would go beyond its limits."""
        if simulation.refusal is not None:
            detail = "".join(f"\n    {line}" for line in simulation.refusal[:12])
            return f"apt cannot {' '.join([self.verb, *self.install])}.{detail}"
        problem = self.limits.breach(simulation)
        return problem and f"To {self.description}, apt would {problem}."

    def details(self, change: Change, diff: bool) -> Iterator[str | Item]:
        simulation: Simulation | None = change.after
        if not (change.known and simulation and simulation.packages):
            return
        rows = []
        for name, (old, new) in simulation.packages.items():
            if not new:
                rows.append(("remove", f"{name} {old}"))
            elif not old:
                rows.append(("add", f"{name} {new}"))
            elif old == new:
                rows.append(("reinstall", f"{name} {new}"))
            else:
                rows.append(("downgrade" if versions.newer(old, new) else "upgrade", f"{name} {old} -> {new}"))
        for verb, text in sorted(rows):
            yield Item(f"{verb} {text}", verb, "packages", text.partition(" ")[0])
        disk = f"{size(abs(simulation.disk))} {'less' if simulation.disk < 0 else 'more'}"
        yield f"{size(simulation.download)} to download, and {disk} on the disk"

    def gauge(self, change: Change) -> Gauge:
        simulation: Simulation = change.after
        steps = sum(2 if new else 1 for _, new in simulation.packages.values())
        return Gauge("downloading", f"{paths.CACHE}/apt/{self.cache_name}", simulation.download, dpkg_steps=steps)

    @property
    def cache_name(self) -> str:
        return self.key.partition(":")[0]

    @property
    def download(self) -> Script:
        mark = self.download_mark
        return Script("change/download-packages", cache_name=self.cache_name, mark=mark, **self.request)

    @property
    def download_mark(self) -> str:
        """The file that a finished download of these packages leaves beside them."""
        digest = hashlib.sha256(self.request["packages"].encode()).hexdigest()[:16]
        return f"{paths.CACHE}/apt/{self.cache_name}/whole-{digest}"

    def script_for(self, change: Change) -> Script:
        how = self.handling
        transaction = Script(
            "change/packages",
            cache_name=self.cache_name,
            **self.request,
            purge=words(self.purge),
            gcc=how.gcc,
            before=how.before,
            after=how.after,
            recovery=how.recovery,
            automatic=words(how.automatic),
            manual=words(how.manual),
            overwrite=how.overwrite,
            keeps_debs=how.keeps_debs,
        )
        return in_turn(self.download, transaction)
