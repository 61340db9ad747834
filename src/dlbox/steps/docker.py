"""Docker and the NVIDIA Container Toolkit."""

import base64
import json
import re
from collections.abc import Iterator, Sequence

from dlbox import catalog, paths, settings, versions
from dlbox.checks.services import has_own_engine
from dlbox.errors import HostError
from dlbox.machine import Machine, Offer
from dlbox.plan.apt_files import Files, owned
from dlbox.remote.probe import Probe
from dlbox.remote.script import Script
from dlbox.resources import Action, File, Later, Packages
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, Note, Obstacle, Step
from dlbox.text import decode

_ENGINES = ("docker-ce", "docker.io")
_TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
_RUNTIME = {"nvidia": {"path": "nvidia-container-runtime", "args": []}}


def step(version: str | None = None, toolkit: str | None = None) -> Step:
    def declare(host: Context) -> Iterator[Declared]:
        machine, asked = host.machine, host.settings
        if (other := machine.health.containers.other_engine) and not has_own_engine(machine):
            yield Note(f"Docker here is {other}, so it is left alone, and no second engine is installed.", True)
            return
        config = with_runtime(machine.files[paths.DOCKER_CONF].content if paths.DOCKER_CONF in machine.files else b"")
        engine = asked.docker if isinstance(asked.docker, str) else settings.value("docker", version)
        installs = [
            *_engine(host, engine if isinstance(engine, str) else None),
            *_container_toolkit(host, asked.container_toolkit or settings.value("container_toolkit", toolkit)),
        ]
        yield from installs
        # A daemon that has the runtime from a flag would refuse to start with it in the file as well.
        if machine.docker.has_nvidia_runtime:
            return
        yield File(paths.DOCKER_CONF, config, description=f"add the nvidia runtime to {paths.DOCKER_CONF}")
        if installs or (host.coming and _in_use(machine)):
            yield Later("restart Docker")
        elif in_use := _in_use(machine):
            yield Note(f"Docker needs a restart to use the GPUs, which is put off: {in_use}. Run again later.", True)
        else:
            yield Action("restart Docker", Script("change/restart-docker"), once=True)

    return Step("docker", "Docker", declare, wanted=lambda asked: asked.docker, reads=("docker",))


def login(registry: str, user: str, token_variable: str) -> Step:
    def declare(host: Context) -> Iterator[Declared]:
        token = host.lookups.controller_environment().get(token_variable, "").strip()
        entry = base64.b64encode(f"{user}:{token}".encode()).decode() if token else registry
        if host.lookups.answer(Probe("docker-login", (entry,))):
            return
        if not token:
            raise HostError(f"To log in to {registry}, set {token_variable} in the controller's environment.")
        script = Script("change/docker-login", registry, user, token)
        yield Action(f"log in to {registry} as {user}", script, once=True, irreversible=True)

    return Step("docker", f"login to {registry}", declare)


def with_runtime(content: bytes) -> bytes:
    """daemon.json with the runtime put in, and every other byte as it was."""
    if not decode(content).strip():
        return (json.dumps({"runtimes": _RUNTIME}, indent=4) + "\n").encode()
    try:
        config = json.loads(decode(content))
        runtimes = config.get("runtimes", {})
        if "nvidia" in runtimes:
            return content
        wanted = config | {"runtimes": _RUNTIME | runtimes}
    except (ValueError, AttributeError, TypeError) as error:
        raise HostError(
            f"{paths.DOCKER_CONF} is not a JSON object that dlbox can add to ({error}). Correct it."
        ) from None
    members, siblings = (_RUNTIME, runtimes) if "runtimes" in config else ({"runtimes": _RUNTIME}, config)
    # A brace may also be inside a string, so each is tried until the file says what it should.
    for brace in re.finditer(rb"\{(\s*)", content):
        added = json.dumps(members)[1:-1].encode() + (b"," if siblings else b"") + brace[1]
        edited = content[: brace.end()] + added + content[brace.end() :]
        try:
            if json.loads(decode(edited)) == wanted:
                return edited
        except ValueError:
            continue
    raise HostError(f"{paths.DOCKER_CONF} names a key twice, so dlbox cannot add to it. Correct it.")


def _in_use(machine: Machine) -> str | None:
    """Why the daemon must not be restarted."""
    count = machine.docker.containers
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
    if packages := _at(offers, ["docker.io"], wanted):
        packages += [one for name in ("docker-cli", "docker-buildx") for one in _at(offers, [name], None)]
    else:
        yield from apt.files(repository := _repository(host, "docker"))
        offers = _offered(host, repository)
        packages = _insist(offers, ["docker-ce", "docker-ce-cli"], wanted) + _at(offers, ["docker-buildx-plugin"], None)
    # Only Docker's own parts may be replaced. A containerd by itself is someone else's.
    removable = "(docker|containerd|runc).*" if present else ""
    description = f"install Docker {versions.upstream(packages[0].partition('=')[2])}"
    yield from apt.transaction(host, Packages(description, "docker", packages, removable=removable))


def _container_toolkit(host: Context, wanted: str | None) -> Iterator[Declared]:
    if not host.machine.has(_TOOLKIT[0], wanted):
        yield from apt.files(repository := _repository(host, "container-toolkit"))
        packages = _insist(_offered(host, repository), _TOOLKIT, wanted)
        description = f"install the NVIDIA Container Toolkit {wanted or ''}".strip()
        yield from apt.transaction(host, Packages(description, "docker", packages))


def _offered(host: Context, repository: Files) -> Sequence[Offer]:
    planned = {one.path: one.content for one in apt.sources(host) if isinstance(one, File)}
    return [
        one
        for one in host.lookups.offered("^docker|nvidia-container", planned | repository)
        if one.source != "backports"
    ]


def _at(offers: Sequence[Offer], names: Sequence[str], wanted: str | None) -> list[str]:
    """Arguments for apt: every name at the newest matching version of the first."""
    fitting = [one.version for one in offers if one.name == names[0] and versions.matches(one.version, wanted)]
    return [f"{name}={fitting[-1]}" for name in names] if fitting else []


def _insist(offers: Sequence[Offer], names: Sequence[str], wanted: str | None) -> list[str]:
    if packages := _at(offers, names, wanted):
        return packages
    others = [one.version for one in offers if one.name == names[0]]
    near = f" The nearest is {versions.upstream(versions.nearest(wanted, others))}." if wanted and others else ""
    raise HostError(f"No repository has {names[0]} {wanted or 'at all'}.{near}")


def _repository(host: Context, name: str) -> Files:
    """A maker's repository, unless the host has it from someone else."""
    machine, asked, row = host.machine, host.settings, catalog.table("systems")["repositories"][name]
    site = {"docker": asked.docker_mirror}.get(name, asked.container_toolkit_mirror) or row["site"]
    release = catalog.os_release(machine.os.name)
    uri, key, suite = (
        row[part].format(site=site, os=machine.os.id, codename=release.codename if release else "")
        for part in ("uri", "key", "suite")
    )
    path, keyring = f"/etc/apt/sources.list.d/dlbox-{name}.sources", f"/usr/share/keyrings/dlbox-{name}.gpg"
    if any(_place(one.uri) == _place(uri) and one.file != path for one in machine.sources):
        return {}
    fingerprint = (asked.container_key_fingerprint or row["fingerprint"]).upper()
    components = f"Components: {row['components']}\n" if "components" in row else ""
    source = f"Types: deb\nURIs: {uri}/\nSuites: {suite}\n{components}Architectures: amd64\nSigned-By: {keyring}\n"
    return {keyring: host.lookups.key(key, fingerprint, "dlbox_container_key_fingerprint"), path: owned(source)}


def _place(uri: str) -> str:
    """To apt, the scheme and the login make no other source."""
    return re.sub(r"^[\w+]+://([^/]*@)?", "", uri.replace("$(ARCH)", "amd64")).rstrip("/")
