"""Install wheels on a host with uv, which is itself installed at a pinned checksum."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from shlex import join, quote

from dlbox import catalog, paths


@dataclass(frozen=True)
class Uv:
    """Each method gives shell. The host needs python3-venv."""

    index: str | None = None
    proxy: str | None = None

    @property
    def binary(self) -> str:
        return f"{paths.CACHE}/uv-{catalog.table('frameworks')['uv']['version']}"

    def network(self) -> str:
        """The index, the proxy and the certificates, for any user's uv, pip, git or curl."""
        variables = {"UV_HTTP_TIMEOUT": "300", "NO_COLOR": "1"}
        if self.index:
            variables |= dict.fromkeys(("UV_DEFAULT_INDEX", "PIP_INDEX_URL"), self.index)
        if self.proxy:
            variables |= dict.fromkeys(("http_proxy", "https_proxy"), self.proxy)
        return f"""
export {" ".join(f"{name}={quote(value)}" for name, value in variables.items())}
if [ -e /etc/ssl/certs/ca-certificates.crt ]; then
    export SSL_CERT_FILE="${{SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}}"
    export PIP_CERT="${{PIP_CERT:-$SSL_CERT_FILE}}"
fi
"""

    def setup(self) -> str:
        pinned = catalog.table("frameworks")["uv"]
        return f"""{self.network()}
mkdir -p {paths.CACHE} {paths.HOME}
export UV_CACHE_DIR={paths.CACHE}/uv UV_PYTHON_INSTALL_DIR={paths.HOME}/python
[ "$(stat -c %m {paths.CACHE})" = "$(stat -c %m /opt)" ] || export UV_LINK_MODE=copy
uv={self.binary}
(
    flock 8
    [ ! -x "$uv" ] || exit 0
    rm -rf "$uv.new"; /usr/bin/python3 -m venv "$uv.new"
    echo 'uv=={pinned["version"]} --hash=sha256:{pinned["sha256"]}' >"$uv.new/pinned"
    "$uv.new/bin/pip" install -q --no-cache-dir --disable-pip-version-check --only-binary :all: -r "$uv.new/pinned"
    mv "$uv.new/bin/uv" "$uv"; rm -rf "$uv.new"
) 8>"$uv.lock"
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

    def venv(self, path: str, python: str, requirements: Sequence[str]) -> str:
        """A venv of tools, made or completed in place."""
        return f"""{self.setup()}
{_create(python, quote(path))}
"$uv" pip install {_arguments(requirements, quote(f"{path}/bin/python"), None)}
"""

    def stage(self, label: str, python: str, requirements: Sequence[str], index: str | None, check: str) -> str:
        """
        Build a new venv and prove it with the shell in `check`, unless that was done already. Nothing
        uses it until `switch`, so this may run in the background.
        """
        digest = hashlib.sha256(repr((label, python, list(requirements), index)).encode()).hexdigest()[:12]
        return f"""{self.setup()}
mkdir -p {paths.VENVS}; exec 7>{paths.VENVS}/.lock; flock 7
staged={paths.VENVS}/.staged-{digest}
if [ ! -x $staged/bin/python ]; then
    for marker in {paths.VENVS}/*/.unfinished; do [ ! -e "$marker" ] || rm -rf "${{marker%/*}}"; done
    venv=$(mktemp -d {paths.VENVS}/{quote(label)}-XXXX); chmod 755 "$venv"; touch "$venv/.unfinished"
    trap '[ ! -e "$venv/.unfinished" ] || rm -rf "$venv"' EXIT
    python=$venv/bin/python
    {_create(python, '"$venv"')}
    "$uv" pip install --compile-bytecode {_arguments([*requirements, "pip"], '"$python"', index)}
    {check}
    ln -sfT "$venv" $staged; rm "$venv/.unfinished"
fi
"""

    @staticmethod
    def switch(name: str) -> str:
        """
        After `stage`, point /opt/dlbox/NAME at the new venv. The old one stays as it is: a job may be
        running from it, and people may have added packages.
        """
        return f'point {paths.HOME}/{quote(name)} "$(readlink $staged)"; rm $staged\n'


def _arguments(requirements: Sequence[str], python: str, index: str | None) -> str:
    return f"--python {python} {join(['--index', index] if index else [])} -- {join(requirements)}"


def _create(python: str, folder: str) -> str:
    managed = "" if "/" in python else "--managed-python"
    return f'"$uv" venv --allow-existing --no-project {managed} --python {quote(python)} {folder}'
