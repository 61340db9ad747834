"""Put TensorFlow's source on the host that builds it, and apply the user's patches."""

import base64
import hashlib
import subprocess
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from dlbox import catalog, paths
from dlbox.deploys._session import Session
from dlbox.operations import controller
from dlbox.operations.shell import Change, HostError
from dlbox.plan.stack import Build
from dlbox.settings.read import is_archive
from dlbox.text import without_passwords

AS_BUILDER = f"setpriv --reuid {paths.BUILD_USER} --regid {paths.BUILD_USER} --init-groups env HOME={paths.BUILD}"


def unpack(session: Session, build: Build) -> Iterator[Change]:
    settings = session.settings
    source = settings.tensorflow_source or catalog.table("frameworks")["tensorflow_repository"]
    description, then = "unpack TensorFlow's source", _unpacking(session, build)
    if is_archive(source):
        where = source if "://" in source else controller.setting_file("tensorflow_source", source)
        yield session.fetcher.change(description, where, build.inputs["source"], then)
    elif session.fetcher.via_controller:
        archive = _archive_on_controller(source, build.ref, settings.proxy)
        yield session.fetcher.change(description, archive, controller.sha256(archive), then)
    else:
        yield Change(
            f"fetch TensorFlow {build.ref}",
            f"file={paths.STATE}/incoming-source.tar.gz; trap 'rm -rf $file $file.git' EXIT\n"
            f"{_export(source, build.ref, settings.proxy)}{then}",
        )


def _export(repository: str, ref: str, proxy: str | None) -> str:
    """Shell that writes one commit to "$file", without the history."""
    proxies = f"export http_proxy={quote(proxy)} https_proxy={quote(proxy)}" if proxy else ""
    return f"""
export GIT_TERMINAL_PROMPT=0 GIT_DIR="$file.git"; {proxies}
rm -rf "$GIT_DIR"; git init -q --bare
git fetch -q --depth 1 -- {quote(repository)} {quote(ref)} || git fetch -q -- {quote(repository)} {quote(ref)}
git archive --format=tar.gz --prefix=tensorflow/ FETCH_HEAD >"$file"
rm -rf "$GIT_DIR"; unset GIT_DIR
"""


def _archive_on_controller(repository: str, ref: str, proxy: str | None) -> Path:
    target = controller.downloads() / f"git-{hashlib.sha256(f'{repository} {ref}'.encode()).hexdigest()}"
    with controller.producing(target):
        if not target.exists():
            script = (
                f'file={quote(f"{target}.partial")}\n{_export(repository, ref, proxy)}mv "$file" {quote(str(target))}'
            )
            done = subprocess.run(["sh", "-e"], input=script, text=True, capture_output=True)
            if done.returncode:
                said = done.stderr.strip().rpartition("\n")[2]
                raise HostError(without_passwords(f"The controller could not fetch {ref} from {repository}: {said}"))
    return target


def _unpacking(session: Session, build: Build) -> str:
    script = f"""
trap 'rm -rf {paths.BUILD}/new' EXIT
cd {paths.BUILD}; rm -rf new; mkdir new
tar -x --strip-components=1 -C new -f "$1"
cd new
[ -e configure.py ] || {{ echo "error: the source has no configure.py in its top folder"; exit 1; }}
"""
    for name in session.settings.tensorflow_patches:
        patch = controller.setting_file("tensorflow_patches", name)
        script += (
            f"echo {base64.b64encode(patch.read_bytes()).decode()} | base64 -d | patch -p1 --batch --forward ||"
            f" {{ echo error: {quote(patch.name)} does not apply; exit 1; }}\n"
        )
    script += f"echo {build.need.key} >.dlbox-inputs; cd ..; rm -rf source; mv new source\n"
    return f"""{AS_BUILDER} sh -es "$file" <<'DLBOX'\n{script}DLBOX\n"""
