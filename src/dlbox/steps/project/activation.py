"""The one script that sets a shell up for a project, and the secrets that it reads."""

import base64
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from shlex import quote

from dlbox import catalog
from dlbox.configuration.marks import owned
from dlbox.errors import HostError
from dlbox.plan.toolkit import compiler_of
from dlbox.records.system import File as FoundFile
from dlbox.remote.script import contents
from dlbox.resources import UserFile
from dlbox.steps.context import Declared, Obstacle
from dlbox.steps.project import sources
from dlbox.steps.project.place import ProjectPlace
from dlbox.text import has_secret

# What the shell would act on between double quotes, except a plain variable.
_ACTIVE = re.compile(r'["`\\]|\$(?![A-Za-z_]|\{\w+\})')


def _found(place: ProjectPlace, path: str) -> FoundFile | None:
    said = place.look("file", path)
    mode, _, content = said.partition("\n")
    return FoundFile(base64.b64decode(content), int(mode, 8)) if said else None


def _require_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise HostError(f"{name!r} cannot name an environment variable.")


def secrets(place: ProjectPlace, names: Sequence[str]) -> Iterator[Declared]:
    for name in names:
        _require_name(name)
        path = f"{place.state}/secrets/{name}"
        found = _found(place, path)
        if value := place.host.lookups.controller_environment().get(name):
            yield UserFile(path, os.fsencode(value), 0o600, f"store the secret {name}", place.user, found, secret=True)
        elif not (found and found.content):
            yield Obstacle(f"{name} is not set in the controller's environment, and the project does not have it yet.")


def script(place: ProjectPlace, variables: Mapping[str, str], link: str | None) -> Iterator[Declared]:
    toolkit, capabilities = place.toolkit, place.stack.capabilities
    release = catalog.os_release(place.host.machine.os.name)
    assert release
    own = ""
    for name, value in variables.items():
        _require_name(name)
        escaped = _ACTIVE.sub(r"\\\g<0>", str(value))
        own += f'export {name}="{escaped}"\n'
    compiler = compiler_of(release, toolkit)[0]
    text = (
        f"export PROJECT_ROOT={quote(place.root)} CUDA_HOME={quote(toolkit.path)} CUDAHOSTCXX=/usr/bin/{compiler}\n"
        f"export CUDAARCHS={quote(';'.join(cc.replace('.', '') for cc in capabilities))}\n"
        f'export TORCH_CUDA_ARCH_LIST={quote(";".join(capabilities))} CUDNN_PATH="$CUDA_HOME"\n'
        f"dlbox_state={quote(place.state)}\n{contents('project/activate')}{own}"
    )
    mode = 0o600 if has_secret(own) else 0o644
    yield UserFile(place.activation, owned(text), mode, owner=place.user, found=_found(place, place.activation))
    if link:
        yield from sources.link(place, link, place.activation)
