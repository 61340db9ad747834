"""What a host's cards allow. Each `*_problem` gives the objection in words, or None if there is none."""

from collections.abc import Iterable, Sequence
from functools import cache

from dlbox import catalog, versions
from dlbox.catalog import Capability
from dlbox.plan.stack import Conflict, runs_on
from dlbox.records.hardware import Gpu
from dlbox.records.machine import Machine
from dlbox.settings import Settings

# Version numbers beyond either end of every list.
_BEFORE_ALL, _AFTER_ALL = 0, 10_000


class Cards:
    def __init__(self, gpus: Sequence[Gpu], settings: Settings, *, on_arm: bool = False) -> None:
        self.on_arm = on_arm
        self.all = [(gpu, _capability(gpu, settings)) for gpu in gpus]
        self.capabilities = tuple(sorted({row.cc for _, row in self.all}, key=versions.key))
        self.first_cuda = max((row.first_cuda for _, row in self.all), key=versions.key)
        self._require_one_driver()
        # Cached, since each release of TensorFlow asks about each release of cuDNN.
        self.cudnn_problem = cache(self._cudnn_problem)

    @classmethod
    def of(cls, machine: Machine, settings: Settings) -> "Cards":
        return cls(machine.cards, settings, on_arm=machine.os.is_arm)

    def _require_one_driver(self) -> None:
        way_out = "One host runs one driver: move one of the cards to another machine."
        for old, old_row in self.all:
            for new, new_row in self.all:
                if not set(old_row.modules) & set(new_row.modules) and "open" in new_row.modules:
                    raise Conflict(
                        f"The {old} needs the proprietary module, and the {new} needs the open one. {way_out}"
                    )
                if old_row.last_driver and old_row.last_driver < new_row.first_driver:
                    raise Conflict(
                        f"The {old} needs driver {old_row.last_driver} or older, "
                        f"and the {new} needs {new_row.first_driver} or newer. {way_out}"
                    )
                if not versions.between(new_row.first_cuda, None, old_row.last_cuda):
                    raise Conflict(
                        f"The {old} needs CUDA {old_row.last_cuda} or older, and the {new} needs "
                        f"{new_row.first_cuda} or newer. Move one of the cards to another machine."
                    )

    def flavour_problem(self, flavour: str) -> str | None:
        return _first(
            f"the {gpu} needs the {row.modules[0]} module" for gpu, row in self.all if flavour not in row.modules
        )

    def driver_problem(self, branch: int) -> str | None:
        for gpu, row in self.all:
            if branch < row.first_driver:
                return f"the {gpu} needs driver {row.first_driver} or newer"
            if row.last_driver and branch > row.last_driver:
                return f"{row.last_driver} is the last driver branch for the {gpu}"
        return None

    def cuda_problem(self, version: str) -> str | None:
        for gpu, row in self.all:
            if not versions.between(version, row.first_cuda, None):
                return f"the {gpu} needs CUDA {row.first_cuda} or newer"
            if not versions.between(version, None, row.last_cuda):
                return f"CUDA {row.last_cuda} is the last that can target the {gpu}"
        return None

    def _cudnn_problem(self, version: str) -> str | None:
        for gpu, card in self.all:
            rows = [row for row in catalog.cudnn_ranges() if versions.between(card.cc, row.first_cc, row.last_cc)]
            if not rows:
                return f"no cuDNN is known to run on the {gpu}"
            if not versions.between(version, rows[0].first, None):
                return f"the {gpu} needs cuDNN {rows[0].first.removesuffix('.0')} or newer"
            if rows[-1] != catalog.cudnn_ranges()[-1] and not versions.between(version, None, rows[-1].last):
                return f"cuDNN {rows[-1].last} is the last with code for the {gpu}"
        return None

    def driver_ceiling(self) -> str | None:
        """Why later drivers are ruled out, if they are."""
        return self.driver_problem(_AFTER_ALL)

    def cuda_ceiling(self) -> str | None:
        return self.cuda_problem(str(_AFTER_ALL))

    def cuda_floor(self) -> str | None:
        return self.cuda_problem(str(_BEFORE_ALL))

    def cudnn_ceiling(self) -> str | None:
        return self.cudnn_problem(str(_AFTER_ALL))

    def code_problem(self, sass: Sequence[int]) -> str | None:
        """`sass` lists the capabilities that a binary has native code for, as 86 for 8.6."""
        return _first(
            f"it has no code for the {gpu}, compute capability {row.cc}"
            for gpu, row in self.all
            if not runs_on(sass, row.cc)
        )


def _first(problems: Iterable[str]) -> str | None:
    return next(iter(problems), None)


def _capability(gpu: Gpu, settings: Settings) -> Capability:
    given = settings.compute_capabilities.get(gpu.pci_id or "")
    if row := catalog.capability(given or gpu.compute_capability):
        return row
    if not given:
        raise Conflict(
            f"The {gpu} is unknown to dlbox. Look up its compute capability and set "
            f'dlbox_compute_capabilities = {{"{gpu.pci_id}": "X.Y"}}.'
        )
    # A capability that the catalog lacks is held to the limits of the nearest one before it.
    older = [row for row in catalog.capabilities() if versions.key(row.cc) < versions.key(given)]
    if not older:
        raise Conflict(f"The {gpu}, with compute capability {given}, is too old for any supported CUDA.")
    return Capability(**{**vars(older[-1]), "cc": given})
