"""Send the benchmark program to a host, run it, and keep its result there."""

import base64
import io
import tarfile
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from shlex import join, quote

from dlbox import paths
from dlbox.operations.shell import Change

_PACKAGE = Path(__file__).parent.parent


def run(arguments: Sequence[str]) -> Change:
    """
    It runs as the user who logged in, in a login shell, so it meets the libraries that their programs would.

        yield benchmark.run(["--soak", "10"])
    """
    command = (
        'cd "$1" && export TMPDIR="$1/work" && '
        f"exec /usr/bin/python3 -B -s -m dlbox.benchmark --output work/result.json {join(arguments)}"
    )
    return Change(
        "run the benchmark",
        f"""
[ -x /usr/bin/python3 ] || {{ echo 'error: the benchmark needs /usr/bin/python3: apt install python3'; exit 1; }}
mkdir -p {paths.RESULTS}; rm -rf {paths.STATE}/running-*
folder=$(mktemp -d {paths.STATE}/running-XXXX); trap 'rm -rf "$folder"' EXIT; chmod 755 "$folder"
echo {_program()} | base64 -d | tar -xzC "$folder" --no-same-owner
user=${{SUDO_USER:-root}}; install -d -o "$user" "$folder/work"
su -l -s /bin/bash -c {quote(command)} -- "$user" benchmark "$folder" </dev/null
last=$(ls {paths.RESULTS} | sed -nE 's/^0*([0-9]+)-.*[.]json$/\\1/p' | tail -n 1)
runuser -u "$user" -- cat "$folder/work/result.json" >"$folder/result"; sync "$folder/result"
mv "$folder/result" "{paths.RESULTS}/$(printf %06d $((${{last:-0}} + 1)))-$(date -u +%Y%m%dT%H%M%SZ).json"
""",
    )


@cache
def _program() -> str:
    pynvml = find_spec("pynvml")
    assert pynvml and pynvml.origin
    sources = [_PACKAGE / "__init__.py", *filter(Path.is_file, (_PACKAGE / "benchmark").iterdir())]
    files = {str(path.relative_to(_PACKAGE.parent)): path for path in sources} | {"pynvml.py": Path(pynvml.origin)}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, path in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = path.stat().st_size, 10**9
            archive.addfile(entry, io.BytesIO(path.read_bytes()))
    return base64.b64encode(buffer.getvalue()).decode()
