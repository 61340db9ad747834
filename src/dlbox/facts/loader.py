"""Which files the dynamic loader really gives for the GPU libraries."""

from dlbox.facts.base import Probe, Readings
from dlbox.machine import Library

# `realpath` is asked once for all entries. With -m it answers for each, so the lines stay in step.
CACHE = Probe(
    "loader",
    r"""
set -- $(ldconfig -p | sed -nE \
    's/^\s*lib(cuda|nvidia-ml|cudart|cublas|cudnn[a-z_]*)\.so\.[0-9.]+ \(libc6,x86-64[^)]*\) => (\S+)$/\2/p')
[ $# = 0 ] || realpath -m -- "$@" | while read -r file; do
    [ -e "$file" ] || file=
    printf '%s\t%s\n' "$1" "$file"; shift
done
""",
)


def libraries(readings: Readings) -> tuple[Library, ...]:
    return tuple(Library(path.rpartition("/")[2], path, file or None) for path, file in readings.rows(CACHE, 2))


def resolve(readings: Readings, soname: str) -> str | None:
    return next((entry.file for entry in libraries(readings) if entry.soname == soname), None)
