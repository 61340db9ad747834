"""Docker and the NVIDIA Container Toolkit."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dlbox import catalog, paths, versions
from dlbox.checks.services import has_own_engine
from dlbox.configuration.apt_files import Files
from dlbox.configuration.marks import owned
from dlbox.errors import HostError
from dlbox.plan import vendors
from dlbox.plan.systems import codename_of
from dlbox.records.extras import Docker
from dlbox.records.machine import Machine
from dlbox.records.packages import Offer
from dlbox.records.reads import Extra, Reads
from dlbox.remote.script import Script
from dlbox.resources import Action, File, Later, Limits, Packages
from dlbox.steps import apt, docker_config
from dlbox.steps.context import Context, Declared, Note, Obstacle, PutOff, Step
from dlbox.unknown import required

_ENGINES = ("docker-ce", "docker.io")
_TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)


def _declare(host: Context) -> Iterator[Declared]:
    machine, asked, docker = host.machine, host.settings, required(host.machine.docker)
    if (other := machine.containers.other_engine) and not has_own_engine(machine):
        yield Note(f"Docker here is {other}, so it is left alone, and no second engine is installed.", warning=True)
        return
    config, version = _configuration(host), asked.docker if isinstance(asked.docker, str) else None
    installs = [*_engine(host, version), *_container_toolkit(host, asked.container_toolkit)]
    yield from installs
    if docker.other_file:
        yield Note(
            f"Docker reads {docker.other_file}, which dlbox leaves alone. Add the nvidia runtime there.", warning=True
        )
    elif config:
        yield File(paths.DOCKER_CONF, config, description=f"set up {paths.DOCKER_CONF} for the GPUs")
    if "add-runtime" in docker.flags and not docker.has_nvidia_flag:
        flag = "--add-runtime=nvidia=nvidia-container-runtime"
        yield Note(f"Docker gets its runtimes from flags, which dlbox leaves alone. Add {flag} to them.", warning=True)
    yield from _restart(host, config, is_installing=bool(installs))


def login(registry: str, user: str, token_variable: str) -> Step:
    def declare(host: Context) -> Iterator[Declared]:
        token = host.lookups.controller_environment().get(token_variable, "").strip()
        entry = base64.b64encode(f"{user}:{token}".encode()).decode() if token else registry
        if required(host.lookups.has_docker_login(entry)):
            return
        if not token:
            raise HostError(f"To log in to {registry}, set {token_variable} in the controller's environment.")
        script = Script("change/docker-login", registry=registry, user=user, token=token)
        yield Action(
            f"docker-login:{registry}", f"log in to {registry} as {user}", script, once=True, irreversible=True
        )

    return Step("docker", f"login to {registry}", declare)


def _configuration(host: Context) -> bytes | None:
    """What daemon.json should hold, or None if it is to be left alone."""
    found = host.machine.files.get(paths.DOCKER_CONF)
    if required(host.machine.docker).other_file:
        return None
    return docker_config.wanted(host.machine, found.content if found else b"") or None


def _restart(host: Context, config: bytes | None, is_installing: bool) -> Iterator[Declared]:
    """Restart a daemon that lacks something. One that someone has stopped reads everything when it next starts."""
    machine, description = host.machine, "restart Docker"
    restart = Action("restart-docker", description, Script("change/restart-docker"), once=True)
    if is_installing:
        yield Later(description)
    elif machine.containers.daemon_failure and required(machine.docker).has_shim:
        yield Note(
            "Docker has failed, and is not started again: that would end the containers that outlived it.", warning=True
        )
    elif machine.containers.daemon_failure:
        yield restart
    elif not _is_behind(required(machine.docker), docker_config.parse(config or b"")):
        return
    elif not (in_use := _in_use(machine)):
        yield restart
    elif host.coming:
        yield Later(description)
    else:
        yield PutOff(f"Docker needs a restart to use the GPUs, which is put off: {in_use}.")


def _is_behind(docker: Docker, config: Mapping[str, Any]) -> bool:
    """Whether the running daemon lacks something for the GPUs that it would have after a restart."""
    lacks_runtime = "nvidia" in config.get("runtimes", {}) and "nvidia" not in docker.runtimes
    lacks_cgroupfs = docker_config.CGROUPFS in config.get("exec-opts", ()) and docker.cgroup_driver != "cgroupfs"
    return docker.runs and (lacks_runtime or lacks_cgroupfs or docker.predates_hook)


def _in_use(machine: Machine) -> str | None:
    """Why the daemon must not be restarted."""
    count = required(machine.docker).containers
    if count is None:
        return "the daemon does not say whether containers are running"
    return f"{count} running container(s)" if count else None


def _engine(host: Context, wanted: str | None) -> Iterator[Declared]:
    machine = host.machine
    present = next((name for name in _ENGINES if machine.has(name)), None)
    if present and machine.has(present, wanted):
        return
    if present and (in_use := _in_use(machine)):
        yield Obstacle(f"Docker must change to {wanted}, which restarts it: {in_use}. Run again later.", passing=True)
    # The distribution's is preferred. Debian 13 and Ubuntu 24.04 split its client and its builder off.
    offers = [] if present == "docker-ce" else _offered(host, {})
    if packages := _newest(offers, ["docker.io"], wanted):
        packages += [one for name in ("docker-cli", "docker-buildx") for one in _newest(offers, [name], None)]
    else:
        yield from apt.files(repository := _repository(host, "docker"))
        offers = _offered(host, repository)
        packages = _require_newest(offers, ["docker-ce", "docker-ce-cli"], wanted) + _newest(
            offers, ["docker-buildx-plugin"], None
        )
    # Only Docker's own parts may be replaced. A containerd by itself is someone else's.
    removable = "(docker|containerd|runc).*" if present else ""
    description = f"install Docker {versions.upstream(packages[0].partition('=')[2])}"
    yield from apt.transaction(host, Packages("docker:engine", description, packages, limits=Limits(removable)))


def _container_toolkit(host: Context, wanted: str | None) -> Iterator[Declared]:
    if not host.machine.has(_TOOLKIT[0], wanted):
        is_vendors = vendors.owner(host.machine) and _newest(_offered(host, {}), _TOOLKIT, wanted)
        yield from apt.files(repository := {} if is_vendors else _repository(host, "container-toolkit"))
        packages = _require_newest(_offered(host, repository), _TOOLKIT, wanted)
        description = f"install the NVIDIA Container Toolkit {wanted or ''}".strip()
        yield from apt.transaction(host, Packages("docker:toolkit", description, packages))


def _offered(host: Context, repository: Files) -> Sequence[Offer]:
    """The container packages that apt would offer with the stack's sources and this repository."""
    planned = {one.path: one.content for one in apt.sources(host) if isinstance(one, File)}
    return [
        one
        for one in host.lookups.offered("^docker|nvidia-container", planned | repository)
        if one.source != "backports"
    ]


def _newest(offers: Sequence[Offer], names: Sequence[str], wanted: str | None) -> list[str]:
    """Arguments for apt: every name at the newest matching version of the first."""
    fitting = [one.version for one in offers if one.name == names[0] and versions.matches(one.version, wanted)]
    return [f"{name}={fitting[-1]}" for name in names] if fitting else []


def _require_newest(offers: Sequence[Offer], names: Sequence[str], wanted: str | None) -> list[str]:
    """As `_newest`, but it stops the host if no version matches."""
    if packages := _newest(offers, names, wanted):
        return packages
    others = [one.version for one in offers if one.name == names[0]]
    near = f" The nearest is {versions.upstream(versions.nearest(wanted, others))}." if wanted and others else ""
    raise HostError(f"No repository has {names[0]} {wanted or 'at all'}.{near}")


def _repository(host: Context, name: str) -> Files:
    """A maker's repository, unless the host has it from someone else."""
    machine, asked, row = host.machine, host.settings, catalog.table("systems")["repositories"][name]
    mirror = asked.docker_mirror if name == "docker" else asked.container_toolkit_mirror
    site, arch = mirror or row["site"], machine.os.arch
    uri, key, suite = (
        row[part].format(site=site, os=machine.os.id, codename=codename_of(machine.os), arch=arch)
        for part in ("uri", "key", "suite")
    )
    path, keyring = f"/etc/apt/sources.list.d/dlbox-{name}.sources", f"/usr/share/keyrings/dlbox-{name}.gpg"
    if any(_normalised(one.uri, arch) == _normalised(uri, arch) and one.file != path for one in machine.sources):
        return {}
    fingerprint = (asked.container_key_fingerprint or row["fingerprint"]).upper()
    components = f"Components: {row['components']}\n" if "components" in row else ""
    source = f"Types: deb\nURIs: {uri}/\nSuites: {suite}\n{components}Architectures: {arch}\nSigned-By: {keyring}\n"
    return {keyring: host.lookups.key(key, fingerprint, "dlbox_container_key_fingerprint"), path: owned(source)}


def _normalised(uri: str, arch: str) -> str:
    """A source's URI without the scheme and the login, since to apt those do not make it another source."""
    return re.sub(r"^[\w+]+://([^/]*@)?", "", uri.replace("$(ARCH)", arch)).rstrip("/")


_READS = Reads(files=(paths.DOCKER_CONF, "/usr/share/keyrings/dlbox-*"), extras=(Extra.DOCKER,))
STEP = Step("docker", "Docker", _declare, wanted=lambda asked: asked.docker, reads=_READS)
