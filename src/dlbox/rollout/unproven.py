"""
The controller's list of hosts that a round of updates has begun on, and has not seen pass.

A host that an update has killed cannot say so itself, and the next round would take it for one that is switched off.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import msgspec

from dlbox.controller import files as controller_files
from dlbox.errors import HostError


@dataclass(frozen=True)
class Attempt:
    # The host's kind before the update, and the run that changed it.
    kind: str
    run: str
    format: int = 1


class Unproven:
    def __init__(self, inventory: str) -> None:
        name = hashlib.sha256(bytes(Path(inventory).resolve())).hexdigest()[:16]
        self._folder = controller_files.folder("XDG_DATA_HOME", ".local/share", "rounds") / name

    def _path(self, host: str) -> Path:
        return self._folder / f"{quote(host, safe='')}.json"

    def get(self, host: str) -> Attempt | None:
        try:
            return msgspec.json.decode(self._path(host).read_bytes(), type=Attempt)
        except FileNotFoundError:
            return None
        except (OSError, msgspec.DecodeError) as error:
            raise HostError(f"Cannot read {self._path(host)}: {error}. Check {host}, and delete that file.") from None

    def set(self, host: str, attempt: Attempt | None) -> None:
        path = self._path(host)
        try:
            if attempt:
                self._folder.mkdir(parents=True, exist_ok=True)
                (partial := path.with_suffix(".partial")).write_bytes(msgspec.json.encode(attempt))
                partial.replace(path)
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise HostError(f"Cannot write {path}: {error.strerror}.") from None
