"""
The wheels that the controller keeps.

Each has a folder `KEY-CAPABILITIES-CPUFLAGS/` in `dlbox_wheel_store`. Beside it, `wheel.json` holds `format` (1),
`file`, `sha256`, `inputs`, `capabilities`, `cpu_flags`, `native`, `built_on` and `time`. Delete a folder to have that
wheel built again.

Hosts share a wheel when these inputs match: TensorFlow's version, source and ref, patches, flags, Python, glibc, gcc,
CUDA and cuDNN. It has code for all of their cards, and uses only the CPU features that all of them have, up to AVX2. A
later host takes it if that covers its cards and its CPU. A wheel whose record lacks `native` was built to leave many
kernels to the driver, so one native kernel for each card is proof enough.
"""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from dlbox.controller import files as controller_files
from dlbox.errors import HostError
from dlbox.plan.stack import Build, WheelId
from dlbox.settings import Settings
from dlbox.steps.context import StoredWheel
from dlbox.text import without_secrets

_FORMAT = 1
_RECORD = "wheel.json"
_ALMOST_FULL = 1 << 20


class WheelStore:
    def __init__(self, settings: Settings) -> None:
        default = controller_files.folder("XDG_DATA_HOME", ".local/share", "wheels")
        self.folder = Path(settings.wheel_store).expanduser() if settings.wheel_store else default

    def _fitting(self, need: WheelId) -> list[WheelId]:
        named = (WheelId.parse(path.name) for path in sorted(self.folder.glob(f"{need.key}-*")))
        return [wheel for wheel in named if wheel and wheel.serves(need)]

    def has(self, need: WheelId) -> bool:
        return bool(self._fitting(need))

    def find(self, need: WheelId) -> StoredWheel | None:
        """The wheel for these inputs that makes the most of the host's CPU."""
        fitting = self._fitting(need)
        return self._open(max(fitting, key=lambda one: len(one.cpu_flags))) if fitting else None

    def _open(self, wheel: WheelId) -> StoredWheel:
        folder = self.folder / wheel.name
        try:
            record = json.loads((folder / _RECORD).read_bytes())
            if record["format"] != _FORMAT:
                raise HostError(f"The wheel in {folder} has format {record['format']}. Upgrade dlbox to use it.")
            stored = StoredWheel(
                wheel, folder / Path(record["file"]).name, record["sha256"], record.get("native") is True
            )
            if controller_files.sha256(stored.path) != stored.sha256:
                raise ValueError("its checksum has changed")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise HostError(
                f"The wheel in {folder} is damaged ({error}). Restore that folder, or delete it to build again."
            ) from None
        return stored

    def add(self, wheel: WheelId, build: Build, file: str, sha256: str, host: str, get: Callable[[Path], None]) -> None:
        """Store a wheel that `host` has built. `get` downloads it to the path that it is given."""

        def fill(folder: Path) -> None:
            try:
                get(folder / file)
            except HostError as error:
                if shutil.disk_usage(folder).free > _ALMOST_FULL:
                    raise
                advice = f"Free some space there, or set dlbox_wheel_store, and run again. The wheel stays on {host}."
                raise HostError(f"The controller's disk is full, under {self.folder}. {advice}") from error
            if controller_files.sha256(folder / file) != sha256:
                raise HostError(f"{file} was damaged on its way from {host}. Run again.")
            inputs = {**build.inputs, "flags": list(map(without_secrets, build.inputs["flags"]))}
            record = {"format": _FORMAT, "file": file, "sha256": sha256, "inputs": inputs}
            record |= {"capabilities": wheel.capabilities, "cpu_flags": wheel.cpu_flags, "built_on": host}
            record |= {"native": True, "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
            (folder / _RECORD).write_text(json.dumps(record, indent=2) + "\n")

        self._make(wheel, fill)

    def copy(self, wheel: WheelId, other: "WheelStore") -> None:
        """Take a wheel from another store, unless this one has it."""
        self._make(wheel, lambda folder: shutil.copytree(other.folder / wheel.name, folder, dirs_exist_ok=True))

    def _make(self, wheel: WheelId, fill: Callable[[Path], object]) -> None:
        """Have `fill` write a wheel's folder, unless it exists. It is renamed into place only when it is whole."""
        final, partial = self.folder / wheel.name, self.folder / f".{wheel.name}.partial"
        with controller_files.producing(final):
            if final.exists():
                return
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(final)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
