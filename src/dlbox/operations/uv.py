"""Install wheels on a host with uv, which is itself installed at a pinned checksum."""

from collections.abc import Sequence
from dataclasses import dataclass
from shlex import join, quote

from dlbox import catalog, paths


@dataclass(frozen=True)
class Uv:
    """Each method gives shell. The host needs python3-venv."""

    index: str | None = None
    proxy: str | None = None

    def setup(self) -> str:
        pinned = catalog.table("frameworks")["uv"]
        variables = {"UV_CACHE_DIR": f"{paths.CACHE}/uv", "UV_PYTHON_INSTALL_DIR": f"{paths.HOME}/python"}
        if self.index:
            variables |= dict.fromkeys(("UV_DEFAULT_INDEX", "PIP_INDEX_URL"), self.index)
        if self.proxy:
            variables |= dict.fromkeys(("http_proxy", "https_proxy"), self.proxy)
        exports = " ".join(f"{name}={quote(value)}" for name, value in variables.items())
        return f"""
export {exports} UV_HTTP_TIMEOUT=300 NO_COLOR=1
if [ -e /etc/ssl/certs/ca-certificates.crt ]; then
    export SSL_CERT_FILE="${{SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}}"
    export PIP_CERT="${{PIP_CERT:-$SSL_CERT_FILE}}"
fi
uv={paths.CACHE}/uv-{pinned["version"]}
mkdir -p {paths.CACHE} {paths.HOME}
(
    flock 8
    [ ! -x "$uv" ] || exit 0
    rm -rf "$uv.new"; /usr/bin/python3 -m venv "$uv.new"
    echo 'uv=={pinned["version"]} --hash=sha256:{pinned["sha256"]}' >"$uv.new/pinned"
    "$uv.new/bin/pip" install -q --no-cache-dir --disable-pip-version-check --only-binary :all: -r "$uv.new/pinned"
    mv "$uv.new/bin/uv" "$uv"; rm -rf "$uv.new"
) 8>"$uv.lock"
"""

    def fetch(self, requirements: Sequence[str], python: str, index: str | None = None) -> str:
        """Fill the cache and install nothing."""
        return f"""{self.setup()}
target=$(mktemp -d)
"$uv" pip install --link-mode symlink --target "$target" {_arguments(requirements, quote(python), index)} || true
rm -rf "$target"
"""

    def unpack(self, requirement: str, inner: str, home: str) -> str:
        """Make `home` the folder `inner` of one wheel."""
        staging = quote(f"{paths.HOME}/.unpacking")
        return f"""{self.setup()}
rm -rf {staging}; trap "rm -rf {staging}" EXIT
"$uv" pip install --no-deps --target {staging} {_arguments([requirement], "/usr/bin/python3", None)}
chmod -R a+rX {staging}; mkdir -p {quote(home.rpartition("/")[0])}; rm -rf {quote(home)}
mv -T {staging}/{quote(inner)} {quote(home)}
"""

    def venv(
        self, name: str, label: str, python: str, requirements: Sequence[str], index: str | None, check: str
    ) -> str:
        """
        Build a new venv, prove it with the shell in `check`, and only then point /opt/dlbox/NAME at it.
        The old one stays as it is: a job may be running from it, and people may have added packages.
        """
        return f"""{self.setup()}
mkdir -p {paths.VENVS}
for marker in {paths.VENVS}/*/.unfinished; do [ ! -e "$marker" ] || rm -rf "${{marker%/*}}"; done
venv=$(mktemp -d {paths.VENVS}/{quote(label)}-XXXX); chmod 755 "$venv"; touch "$venv/.unfinished"
trap '[ ! -e "$venv/.unfinished" ] || rm -rf "$venv"' EXIT
"$uv" venv --allow-existing --no-project --python {quote(python)} "$venv"
"$uv" pip install --compile-bytecode {_arguments([*requirements, "pip"], '"$venv/bin/python"', index)}
python=$venv/bin/python
{check}
rm "$venv/.unfinished"
point {paths.HOME}/{quote(name)} "$venv"
"""


def _arguments(requirements: Sequence[str], python: str, index: str | None) -> str:
    return f"--python {python} {join(['--index', index] if index else [])} -- {join(requirements)}"
