"""Step: Docker and the NVIDIA Container Toolkit."""

import base64
import json
import os
from collections.abc import Iterator
from functools import partial
from shlex import quote

from pyinfra.api import deploy

from dlbox import catalog, versions
from dlbox.deploys import _packages
from dlbox.deploys._converge import tend
from dlbox.deploys._session import Session
from dlbox.facts.base import Probe
from dlbox.operations import files
from dlbox.operations.apt import Outcome, Transaction
from dlbox.operations.shell import Change, Deferred, HostError
from dlbox.plan.apt_files import owned

_CONFIG = "/etc/docker/daemon.json"
_ENGINES = ("docker-ce", "docker.io")
_TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
_FILE = Probe("daemon.json", f"cat {_CONFIG}")
_DAEMON = Probe(
    "docker",
    r"""
runtimes=$(timeout 20 docker info --format '{{json .Runtimes}}') && printf 'runtimes\t%s\n' "$runtimes"
running=$(timeout 20 docker ps -q) && echo $running | sed 's/^/running\t/'
pgrep -x dockerd >/dev/null && echo process
""",
)


@deploy("docker")
def docker(version: str | None = None, toolkit: str | None = None) -> None:
    """
    Install Docker and the NVIDIA Container Toolkit, and give Docker the nvidia runtime. dlbox_docker and
    dlbox_container_toolkit override the versions.
    """
    tend(name="Set up Docker", step=partial(changes, version=version, toolkit=toolkit), log="docker")


@deploy("docker_login")
def docker_login(registry: str, user: str, token_variable: str) -> None:
    """Log root's Docker in to a registry, with the token in that variable of the controller's environment."""

    def step(session: Session) -> Iterator[Change]:
        token = os.environ.get(token_variable, "").strip()
        entry = base64.b64encode(f"{user}:{token}".encode()).decode() if token else registry
        probe = Probe("login", f"printf '\"%s\"' {quote(entry)} | grep -qFf - /root/.docker/config.json && echo yes")
        if session.shell.read(probe).text(probe):
            return
        if not token:
            raise HostError(f"To log in to {registry}, set {token_variable} in the controller's environment.")
        login = f"docker --config /root/.docker login --username {quote(user)} --password-stdin -- {quote(registry)}"
        yield Change(f"log in to {registry} as {user}", f"printf %s {quote(token)} | {login}")

    tend(name=f"Log in to {registry}", step=step, log="docker")


def changes(session: Session, version: str | None = None, toolkit: str | None = None) -> Iterator[Change]:
    settings = session.settings
    config = _merged(session.shell.read(_FILE).text(_FILE))
    yield from _engine(session, settings.docker if isinstance(settings.docker, str) else version)
    yield from _container_toolkit(session, settings.container_toolkit or toolkit)
    # The daemon itself is asked: a restart may have been put off, and one that has the runtime from a flag
    # would refuse to start with it in the file as well.
    knows_nvidia, in_use = _daemon(session)
    if config and not knows_nvidia:
        path = session.shell.answer(f"realpath -m {_CONFIG}")
        yield Change(
            f"add the nvidia runtime to {_CONFIG}",
            f"mode=$(stat -Lc %a {_CONFIG} 2>/dev/null) && keep {_CONFIG}\n{files.write(path, config, 0o600)}"
            f"chmod ${{mode:-644}} {_CONFIG}",
        )
    if not knows_nvidia and in_use:
        session.warn(f"Docker needs a restart to use the GPUs, which is put off: {in_use}. Run again later.")
    elif not knows_nvidia:
        yield Change("restart Docker", "systemctl restart docker")


def _merged(text: str) -> bytes | None:
    """None if the runtime is there already."""
    try:
        config = json.loads(text.strip() or "{}")
        if "nvidia" in config.setdefault("runtimes", {}):
            return None
        config["runtimes"]["nvidia"] = {"path": "nvidia-container-runtime", "args": []}
    except (ValueError, AttributeError, TypeError) as error:
        raise HostError(f"{_CONFIG} is not a JSON object that dlbox can add to ({error}). Correct it.") from None
    return (json.dumps(config, indent=4, ensure_ascii=False) + "\n").encode()


def _daemon(session: Session) -> tuple[bool, str | None]:
    """Whether it has the nvidia runtime, and why it must not be restarted."""
    said = {row[0]: row[1] for row in session.shell.read(_DAEMON).rows(_DAEMON, 2)}
    count = len(said.get("running", "").split())
    silent = (
        "the daemon does not say whether containers are running"
        if "process" in said and "running" not in said
        else None
    )
    return '"nvidia"' in said.get("runtimes", ""), f"{count} running container(s)" if count else silent


def _engine(session: Session, wanted: str | None) -> Iterator[Change]:
    machine = session.machine
    present = next((name for name in _ENGINES if machine.has(name)), None)
    if present and machine.has(present, wanted):
        return
    if present and (in_use := _daemon(session)[1]):
        raise Deferred(f"Docker must change to {wanted}, which restarts it: {in_use}. Run again later.")
    if not session.executing:
        yield Change(f"install Docker {wanted or ''}".strip(), "")
        return
    yield from _packages.refresh(session, session.stack)
    # The distribution's is preferred. Debian 13 and Ubuntu 24.04 split its client and its builder off.
    if present != "docker-ce" and (packages := _at(session, ["docker.io"], wanted)):
        packages += [one for name in ("docker-cli", "docker-buildx") for one in _at(session, [name], None)]
    else:
        yield from _repository(session, "docker")
        packages = _at(session, ["docker-ce", "docker-ce-cli"], wanted, insist=True) + _at(
            session, ["docker-buildx-plugin"], None
        )
    yield from _install(session, f"install Docker {versions.upstream(packages[0].partition('=')[2])}", packages)


def _container_toolkit(session: Session, wanted: str | None) -> Iterator[Change]:
    if session.machine.has(_TOOLKIT[0], wanted):
        return
    yield from _repository(session, "container-toolkit")
    packages = _at(session, list(_TOOLKIT), wanted, insist=True) if session.executing else []
    yield from _install(session, f"install the NVIDIA Container Toolkit {wanted or ''}".strip(), packages)


def _install(session: Session, description: str, packages: list[str]) -> Iterator[Change]:
    yield from _packages.install(
        session, session.stack, description, Transaction("docker", packages), partial(_objection, session)
    )


def _objection(session: Session, outcome: Outcome) -> str | None:
    """Only an idle Docker's own parts may be replaced. A containerd by itself is someone else's."""
    own = ("docker", "containerd", "runc") if any(map(session.machine.has, _ENGINES)) else ()
    return next((f"remove {name}" for name in outcome.removals if not name.startswith(own)), None)


def _at(session: Session, names: list[str], wanted: str | None, insist: bool = False) -> list[str]:
    """Arguments for apt: every name at the newest matching version of the first."""
    probe = Probe("versions", f"apt-cache madison {names[0]} | awk '$1 == \"{names[0]}\" {{ print $3 }}'")
    offered = session.shell.read(probe).text(probe).split()
    if fitting := [version for version in offered if versions.matches(version, wanted)]:
        return [f"{name}={max(fitting, key=versions.key)}" for name in names]
    if insist:
        near = f" The nearest is {versions.upstream(versions.nearest(wanted, offered))}." if wanted and offered else ""
        raise HostError(f"No repository has {names[0]} {wanted or 'at all'}.{near}")
    return []


def _repository(session: Session, name: str) -> Iterator[Change]:
    """Add a maker's repository, unless the host has it from someone else."""
    machine, settings, row = session.machine, session.settings, catalog.table("systems")["repositories"][name]
    site = {"docker": settings.docker_mirror}.get(name, settings.container_toolkit_mirror) or row["site"]
    release = catalog.os_release(machine.os.name)
    uri, key, suite = (
        row[part].format(site=site, os=machine.os.id, codename=release.codename if release else "")
        for part in ("uri", "key", "suite")
    )
    path, keyring = f"/etc/apt/sources.list.d/dlbox-{name}.sources", f"/usr/share/keyrings/dlbox-{name}.gpg"
    if not any(one.uri.replace("$(ARCH)", "amd64") == uri and one.file != path for one in machine.sources):
        fingerprint = (settings.container_key_fingerprint or row["fingerprint"]).upper()
        content = session.repositories.checked_key(key, fingerprint, "dlbox_container_key_fingerprint", settings.proxy)
        components = f"Components: {row['components']}\n" if "components" in row else ""
        source = f"Types: deb\nURIs: {uri}/\nSuites: {suite}\n{components}Architectures: amd64\nSigned-By: {keyring}\n"
        for change in files.put(machine, {keyring: content, path: owned(source)}):
            session.lists_fresh = False
            yield change
    yield from _packages.refresh(session, session.stack)
