"""Write files atomically, keeping a copy of any that dlbox did not write."""

import base64
from collections.abc import Iterator, Mapping
from shlex import quote

from dlbox import paths
from dlbox.machine import Machine
from dlbox.operations.shell import Change


def put(machine: Machine, files: Mapping[str, bytes | None], mode: int = 0o644) -> Iterator[Change]:
    """
    Make each file hold its content, or not exist if that is None.

        yield from files.put(machine, {"/etc/ld.so.conf.d/cuda.conf": b"/usr/local/cuda/lib64\\n"})
    """
    for path, content in files.items():
        now = machine.files.get(path)
        ours = now is not None and paths.MARK in now.text
        # A mode that someone tightened on their own file is theirs to keep.
        wanted_mode = (
            now.mode if now and content and paths.MARK.encode() not in content and path.startswith("/etc") else mode
        )
        if content is None:
            if now:
                yield Change(f"remove {path}", f"{'rm' if ours else 'backup'} {quote(path)}")
        elif now is None or now.content != content or now.mode != wanted_mode:
            saving = "" if ours else f"if [ -e {quote(path)} ]; then keep {quote(path)}; fi\n"
            yield Change(f"write {path}", saving + write(path, content, wanted_mode))


def write(path: str, content: bytes, mode: int = 0o644) -> str:
    """Shell that replaces a file in one step. No program reads a name that starts with a dot and ends in ~."""
    folder, _, name = path.rpartition("/")
    temporary = quote(f"{folder}/.{name}.dlbox~")
    return (
        f"mkdir -p {quote(folder)}\n"
        f"(umask 077; echo {base64.b64encode(content).decode()} | base64 -d >{temporary})\n"
        f"chmod {mode:o} {temporary}; sync {temporary}; mv -fT {temporary} {quote(path)}\n"
    )
