"""Bazel, one version beside another."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dlbox import catalog, paths, versions
from dlbox.errors import HostError
from dlbox.plan.stack import Stack
from dlbox.remote.script import Script
from dlbox.resources import Source, Tree
from dlbox.settings.read import BAZEL_VERSION
from dlbox.steps.context import Context, gpu_step
from dlbox.text import decode_saved, without_passwords
from dlbox.unknown import required


def version_for(host: Context, stack: Stack) -> str:
    """The Bazel to install: that of dlbox_bazel, else the one that the source asks for, else the catalog's."""
    if host.settings.bazel:
        return host.settings.bazel
    planned, releases = stack.tensorflow, catalog.tensorflow_releases()
    if planned and planned.build and (asked := required(host.lookups.build_state()).bazel):
        if not re.fullmatch(BAZEL_VERSION, asked):
            raise HostError(f"The source's .bazelversion is {asked[:40]!r}, not one release. Set dlbox_bazel.")
        return asked
    fitting = (
        row for row in releases if not planned or versions.between(planned.version, versions.series(row.version), None)
    )
    return next(fitting).bazel


def install(host: Context, version: str) -> Iterator[Tree]:
    if version not in host.machine.bazels:
        script = Script("change/bazel", version=version)
        yield Tree(f"install Bazel {version}", f"{paths.BAZEL}/{version}", script, source=_source(host, version))


def _source(host: Context, version: str) -> Source:
    settings = host.settings
    if settings.bazel_file:
        path = host.lookups.controller_file("bazel_file", settings.bazel_file)
        beside = host.lookups.controller_bytes(Path(f"{path}.sha256")) or b""
        return Source(path, settings.bazel_sha256 or _checksum_in(decode_saved(beside), f"{path}.sha256"))
    release, _, candidate = version.partition("rc")
    site = catalog.table("frameworks")["bazel_site"]
    if settings.bazel_mirror:
        folder = f"{settings.bazel_mirror}/{version}"
    elif candidate:
        folder = f"{site}/{release}/rc{candidate}"
    else:
        folder = f"{site}/{version}/release"
    arch = "arm64" if host.machine.os.is_arm else "x86_64"
    url = f"{folder}/bazel-{version}-linux-{arch}"
    return Source(url, settings.bazel_sha256 or _checksum_in(host.lookups.text_at(f"{url}.sha256"), f"{url}.sha256"))


def _checksum_in(text: str, where: str) -> str:
    """The first word of a .sha256 file."""
    found = re.match(r"\s*([0-9a-f]{64})\b", text.lower())
    if not found:
        raise HostError(f"There is no checksum at {without_passwords(where)}. Give it as dlbox_bazel_sha256.")
    return found[1]


STEP = replace(
    gpu_step("bazel", "Bazel", lambda host, stack: install(host, version_for(host, stack))),
    wanted=lambda asked: asked.bazel,
)
