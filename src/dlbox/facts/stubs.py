"""Places that put CUDA's stub libraries on a run-time path. /etc/ld.so.conf.d is read with the other files."""

from dlbox import paths
from dlbox.facts.base import Probe, Readings

# The time limit is for home folders on a server that is down.
STUBS = Probe(
    "stubs",
    rf"""
for link in {paths.CUDA}/lib64/stubs/libcuda.so.1 {paths.CUDA}-*/lib64/stubs/libcuda.so.1; do
    [ -L "$link" ] && link=$(realpath "${{link%/*}}")/libcuda.so.1 &&
        ! dpkg -S "$link" >/dev/null && printf 'link\t%s\n' "$link"
done
timeout 5 sh -c 'exec grep -slE "^[^#]*LD_LIBRARY_PATH=[^#]*stubs" /etc/environment /etc/profile /etc/profile.d/*.sh \
    /etc/bash.bashrc /root/.bashrc /root/.profile /home/*/.bashrc /home/*/.*profile /home/*/.zshrc'
""",
)


def links(readings: Readings) -> tuple[str, ...]:
    return tuple(dict.fromkeys(path for kind, path in readings.rows(STUBS, 2) if kind == "link"))


def scripts(readings: Readings) -> tuple[str, ...]:
    return tuple(path for path, _ in readings.rows(STUBS, 2) if path.startswith("/"))
