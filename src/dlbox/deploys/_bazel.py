"""Step: Bazel, one version beside another."""

import re
from collections.abc import Iterator
from pathlib import Path

from pyinfra.api import deploy

from dlbox import catalog, paths, versions
from dlbox.deploys._converge import converge
from dlbox.deploys._session import Session
from dlbox.facts.base import Probe
from dlbox.operations import controller
from dlbox.operations.shell import Change, HostError
from dlbox.plan.stack import Stack
from dlbox.settings.read import BAZEL_VERSION

_ASKED = Probe("bazelversion", f"head -c 1000 {paths.BUILD}/source/.bazelversion")


@deploy("bazel")
def bazel() -> None:
    """Install the Bazel that the planned TensorFlow is built with, as /usr/local/bin/bazel-VERSION."""

    def changes(session: Session, stack: Stack) -> Iterator[Change]:
        return install(session, version_for(session, stack))

    converge(name="Install Bazel", step=changes, log="bazel")


def version_for(session: Session, stack: Stack) -> str:
    if session.settings.bazel:
        return session.settings.bazel
    build = stack.tensorflow.build if stack.tensorflow else None
    # Only the first line counts: TensorFlow's has a comment on the second.
    if build and (asked := session.shell.read(_ASKED).text(_ASKED).partition("\n")[0].strip()):
        if not re.fullmatch(BAZEL_VERSION, asked):
            raise HostError(f"The source's .bazelversion is {asked[:40]!r}, not one release. Set dlbox_bazel.")
        return asked
    releases, planned = catalog.tensorflow_releases(), stack.tensorflow.version if stack.tensorflow else "99"
    return next(row for row in releases if versions.between(planned, versions.series(row.version), None)).bazel


def install(session: Session, version: str) -> Iterator[Change]:
    if version in session.machine.bazels:
        return
    if not session.executing:
        yield Change(f"install Bazel {version}", "")
        return
    source, checksum = _locate(session, version)
    home, new = f"{paths.BAZEL}/{version}", f"{paths.BAZEL}/.new"
    yield session.fetcher.change(
        f"install Bazel {version}",
        source,
        checksum,
        f"""
rm -rf {new}; mkdir -p {new}; install -m 755 "$file" {new}/bazel
said=$({new}/bazel --version 2>&1 | head -n 1)
case $said in
    'bazel {version}'|'bazel {version}- '*|'bazel no_version') ;;
    *) rm -rf {new}; echo "error: this is not Bazel {version}. It says: $said"; exit 1 ;;
esac
rm -rf {home}; mv -T {new} {home}
point /usr/local/bin/bazel-{version} {home}/bazel
# Someone's own bazel, or Bazelisk, keeps the plain name.
case $(realpath -e "$(command -v bazel)" 2>/dev/null) in
    ''|{paths.BAZEL}/*) point /usr/local/bin/bazel {home}/bazel ;;
esac
""",
    )


def _locate(session: Session, version: str) -> tuple[str | Path, str]:
    settings = session.settings
    if settings.bazel_file:
        path = controller.setting_file("bazel_file", settings.bazel_file)
        beside = Path(f"{path}.sha256")
        text = beside.read_text(errors="replace") if beside.is_file() else ""
        return path, settings.bazel_sha256 or controller.checksum_in(text, str(beside))
    release, _, candidate = version.partition("rc")
    site = catalog.table("frameworks")["bazel_site"]
    folder = f"{site}/{release}/rc{candidate}" if candidate else f"{site}/{version}/release"
    url = f"{f'{settings.bazel_mirror}/{version}' if settings.bazel_mirror else folder}/bazel-{version}-linux-x86_64"
    return url, settings.bazel_sha256 or controller.checksum_in(session.fetcher.text(f"{url}.sha256"), f"{url}.sha256")
