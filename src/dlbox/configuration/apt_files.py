"""The apt configuration that a host should have, as file contents. None means that the file should not exist."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from dlbox import catalog, paths, versions
from dlbox.configuration.marks import DISABLED, owned
from dlbox.plan import vendors
from dlbox.plan.stack import CudnnChoice, DriverChoice, ToolkitChoice
from dlbox.plan.systems import codename_of
from dlbox.records.machine import Machine
from dlbox.records.packages import AptSource
from dlbox.settings import Settings
from dlbox.text import decode

Files = dict[str, bytes | None]

_CUDA_REPOSITORY = re.compile(r"\S*/compute/cuda/repos/\w+/\w+/?")
_DRIVER_PACKAGES = (
    "nvidia-* libnvidia-* *-nvidia* libcuda1 libcudadebugger1 libnvcuvid1 libnvoptix1 libxnvctrl* cuda-drivers*"
)
_FROM_NVIDIA = "release l=NVIDIA CUDA"


def cuda_url(machine: Machine, settings: Settings) -> str:
    base = settings.cuda_mirror or catalog.table("systems")["cuda_repository"]
    return f"{base}/{machine.os.name.replace('.', '')}/{'sbsa' if machine.os.is_arm else 'x86_64'}"


def fingerprint(machine: Machine, settings: Settings) -> str:
    release = catalog.os_release(machine.os.name)
    return (settings.cuda_key_fingerprint or (release and release.fingerprint) or "").upper()


def trusted_key(machine: Machine, settings: Settings) -> bytes | None:
    """A keyring already on the host that holds the right key and no other."""
    wanted = (fingerprint(machine, settings),)
    return next((machine.files[path].content for path, held in machine.keyrings.items() if held == wanted), None)


def cuda_entries(machine: Machine, settings: Settings) -> list[AptSource]:
    """The host's entries for NVIDIA's CUDA repository or its mirror, for any release."""
    return [source for source in machine.sources if _is_cuda(source.uri, settings)]


def working_entry(machine: Machine, settings: Settings) -> AptSource | None:
    """An entry for this release that is checked against the right key."""
    for source in cuda_entries(machine, settings):
        held = machine.keyrings.get(source.options.get("signed-by", ""), ())
        right = source.uri == cuda_url(machine, settings) and fingerprint(machine, settings) in held
        if right and "trusted" not in source.options:
            return source
    return None


def cuda_repository(machine: Machine, settings: Settings, key: bytes | None) -> Files:
    """
    The files that leave just one entry enabled for NVIDIA's repository, and that for this release. `key` is needed
    unless a working entry exists.
    """
    entries, keep = cuda_entries(machine, settings), working_entry(machine, settings)
    if keep and sum(entry.file == keep.file for entry in entries) > 1:
        key = machine.files[keep.options["signed-by"]].content
        keep = None
    files: Files = {
        path: None if path == paths.REPO_SOURCE else _disable(path, machine.files[path].content, settings)
        for path in {entry.file for entry in entries} - {keep.file if keep else None}
    }
    if not keep:
        files[paths.REPO_KEYRING] = key
        files[paths.REPO_SOURCE] = owned(
            f"Types: deb\nURIs: {cuda_url(machine, settings)}/\nSuites: /\n"
            f"Architectures: {machine.os.arch}\nSigned-By: {paths.REPO_KEYRING}\n"
        )
    return files


def without_cuda_repository(machine: Machine, settings: Settings) -> Files:
    return {
        entry.file: _disable(entry.file, machine.files[entry.file].content, settings)
        for entry in cuda_entries(machine, settings)
    }


def _is_cuda(uri: str, settings: Settings) -> bool:
    mirrored = settings.cuda_mirror and re.fullmatch(rf"{re.escape(settings.cuda_mirror)}/\w+/(x86_64|sbsa)/?", uri)
    return bool(_CUDA_REPOSITORY.fullmatch(uri) or mirrored)


def _disable(path: str, content: bytes, settings: Settings) -> bytes:
    """Comment out a file's CUDA entries, and keep every other byte."""
    parts = re.split(rb"(\n\s*\n)", content) if path.endswith(".sources") else content.splitlines(keepends=True)
    for position, part in enumerate(parts):
        if any(_is_cuda(word, settings) for word in re.sub(r'#.*|"', "", decode(part)).split()):
            parts[position] = b"".join(DISABLED + line for line in part.splitlines(keepends=True))
    return b"".join(parts)


def components(machine: Machine) -> Files:
    """The driver's components of the distribution's archive, on the mirrors that the host already uses."""
    enabled: dict[tuple[str, str], list[AptSource]] = {}
    for source in machine.sources:
        if source.file != paths.COMPONENTS:
            enabled.setdefault((source.uri, source.suite), []).append(source)
    stanzas = []
    for (uri, suite), sources in enabled.items():
        have = {component for source in sources for component in source.components}
        missing = [name for name in catalog.table("systems")["components"][machine.os.id] if name not in have]
        if missing and "main" in have and not vendors.owner(machine) and _is_distribution(machine, sources[0]):
            # apt insists that every entry for one suite has the same options.
            options = _fields(sources[0].options)
            stanzas.append(f"Types: deb\nURIs: {uri}\nSuites: {suite}\nComponents: {' '.join(missing)}\n{options}")
    return {paths.COMPONENTS: owned("\n".join(stanzas)) if stanzas else None}


def _fields(options: Mapping[str, str]) -> str:
    return "".join(f"{name.title()}: {value}\n" for name, value in options.items())


def _is_distribution(machine: Machine, source: AptSource) -> bool:
    """Whether it is the distribution's own archive, for the host's release."""
    own = re.fullmatch(rf"({codename_of(machine.os)}|stable|oldstable)(-updates|-security)?", source.suite)
    return bool(own) and is_archive(machine, source)


def is_archive(machine: Machine, source: AptSource) -> bool:
    """Whether it is the distribution's own archive, for any release."""
    if f"{machine.os.id}-archive-" in source.options.get("signed-by", "") or source.origin == machine.os.id.title():
        return True
    # Before apt has fetched anything, an archive behind any path and key still shows by its suite of updates.
    suites = {one.suite for one in machine.sources if one.uri == source.uri}
    if not source.origin and any(f"{suite}-updates" in suites for suite in suites):
        return True
    usual_path = re.search(rf"/{machine.os.id}(-security|-ports)?$", source.uri)
    return bool(usual_path) and "launchpad" not in source.uri and "signed-by" not in source.options


def proxy(machine: Machine, settings: Settings) -> Files:
    """Send NVIDIA's repository through dlbox_proxy. The host's other sources keep their own route."""
    url = urlsplit(cuda_url(machine, settings))
    if not settings.proxy or not url.hostname:
        return {paths.APT_PROXY: None}
    return {paths.APT_PROXY: owned(f'Acquire::{url.scheme}::Proxy::{url.hostname} "{settings.proxy}";\n', "//")}


def repository_pin(machine: Machine, settings: Settings, driver: DriverChoice) -> Files:
    """Keep NVIDIA's repository from replacing a driver that came from elsewhere."""
    entry = working_entry(machine, settings)
    if driver.source == "nvidia" or (driver.hands_off and entry and entry.file != paths.REPO_SOURCE):
        return {paths.REPO_PIN: None}
    allowed = _pin("nvidia-container-* libnvidia-container* nvidia-docker* nvidia-gds* nvidia-fs*", _FROM_NVIDIA, 500)
    return {paths.REPO_PIN: owned(f"{allowed}\n{_pin(f'{_DRIVER_PACKAGES} dkms', _FROM_NVIDIA, -1)}")}


def toolkit_pin(toolkit: ToolkitChoice) -> Files:
    """Take a toolkit's packages from one source, for one transaction. On Ubuntu 26.04 both sources have them."""
    dashed = toolkit.version.replace(".", "-")
    text = _pin(f"*-{dashed} *-{dashed}-*", _FROM_NVIDIA, 990 if toolkit.source == "nvidia" else 1)
    return {"/etc/apt/preferences.d/dlbox-toolkit": owned(text)}


def cudnn_pin(cudnn: CudnnChoice | None) -> Files:
    if not cudnn or not cudnn.held:
        return {paths.CUDNN_PIN: None}
    # Before cuDNN 9 the CUDA version is part of the package's version.
    pin = _version(cudnn.version, rf".*cuda{cudnn.cuda}" if versions.major(cudnn.version) < 9 else "")
    return {paths.CUDNN_PIN: owned(_pin("libcudnn* cudnn*", pin, 1001))}


def containers_pin() -> Files:
    """
    Keep the container packages as they are, for one transaction. An upgrade of any of them restarts a daemon, or undoes
    a chosen version.
    """
    names = "docker* containerd* runc nvidia-container* libnvidia-container*"
    return {"/etc/apt/preferences.d/dlbox-containers": owned(_pin(names, "release a=now", 1001))}


def libraries_pin() -> Files:
    """Keep the libraries that a job may yet load as they are, for one transaction on a busy host."""
    text = f"Package: /^({catalog.CUDA_LIBRARIES})/ cuda-* nvidia-cuda-*\nPin: release a=now\nPin-Priority: 1001\n"
    return {"/etc/apt/preferences.d/dlbox-busy": owned(text)}


def _version(upstream: str, rest: str = "") -> str:
    return f"version /^([0-9]+:)?{upstream.replace('.', '[.]')}([-+~]|$){rest}/"


def _pin(patterns: str, rule: str, priority: int) -> str:
    return pin(patterns.split(), rule, priority)


def pin(packages: Iterable[str], rule: str, priority: int) -> str:
    names = " ".join(f"{name}:any" for name in packages)  # 32-bit libraries too
    return f"Package: {names}\nPin: {rule}\nPin-Priority: {priority}\n"


def after_upgrade(machine: Machine, codename: str) -> tuple[Files, tuple[AptSource, ...]]:
    """The source files and the sources with the distribution's archive on another release, and no other repository."""
    old, own = codename_of(machine.os), [one for one in machine.sources if is_archive(machine, one)]
    files: Files = dict.fromkeys(one.file for one in machine.sources)
    for path in {one.file for one in own}:
        files[path] = re.sub(rf"(?<=\s){old}\b".encode(), codename.encode(), machine.files[path].content)
    return files, tuple(replace(one, suite=re.sub(f"^{old}", codename, one.suite)) for one in own)
