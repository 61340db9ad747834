"""What Docker's daemon.json needs for the GPUs, and how that is put in without touching the rest."""

import json
import re
from typing import Any

from dlbox import paths
from dlbox.errors import HostError
from dlbox.records.machine import Machine
from dlbox.text import decode
from dlbox.unknown import required

_RUNTIME = {"nvidia": {"path": "nvidia-container-runtime", "args": []}}
# Under systemd's driver, each reload of systemd takes the cards from every container that was started with --gpus.
CGROUPFS = "native.cgroupdriver=cgroupfs"


def parse(content: bytes) -> dict[str, Any]:
    try:
        config = json.loads(decode(content).strip() or "{}")
    except ValueError as error:
        raise _unusable(str(error)) from None
    if not isinstance(config, dict):
        raise _unusable("it holds something else")
    for key, kind in (("runtimes", dict), ("exec-opts", list)):
        if not isinstance(config.get(key, kind()), kind):
            raise _unusable(f"{key} is of the wrong type")
    return config


def _unusable(cause: str) -> HostError:
    return HostError(f"{paths.DOCKER_CONF} is not a JSON object that dlbox can add to ({cause}). Correct it.")


def wanted(machine: Machine, content: bytes) -> bytes:
    """
    The file with the nvidia runtime, and with cgroups kept from systemd where nobody has chosen otherwise. A setting
    that the daemon gets from a flag is left out, since the daemon may refuse to start with one in both places.
    """
    config, docker = parse(content), required(machine.docker)
    if "nvidia" not in config.get("runtimes", {}) and "add-runtime" not in docker.flags:
        content = added(content, "runtimes", _RUNTIME)
    is_chosen = "cgroupdriver" in str(config.get("exec-opts")) or "cgroup-parent" in config
    is_chosen = is_chosen or docker.has_kubernetes or bool({"exec-opt", "cgroup-parent"} & docker.flags)
    if machine.cards and docker.defaults_to_systemd and not is_chosen:
        content = added(content, "exec-opts", [CGROUPFS])
    return content


def added(content: bytes, key: str, members: dict[str, Any] | list[Any]) -> bytes:
    """The file with more members in one of its objects or lists, and every other byte as it was."""
    config = parse(content)
    if not decode(content).strip():
        return (json.dumps({key: members}, indent=4) + "\n").encode()
    if key not in config:
        goal, new, has_siblings = config | {key: members}, json.dumps({key: members}), bool(config)
    else:
        merged = members | config[key] if isinstance(members, dict) else members + config[key]
        goal, new, has_siblings = config | {key: merged}, json.dumps(members), bool(config[key])
    # A bracket may also be inside a string, so each is tried until the file says what it should.
    for bracket in re.finditer(rb"[{\[](\s*)", content):
        insertion = new[1:-1].encode() + (b"," if has_siblings else b"") + bracket[1]
        edited = content[: bracket.end()] + insertion + content[bracket.end() :]
        try:
            if json.loads(decode(edited)) == goal:
                return edited
        except ValueError:
            continue
    raise HostError(f"{paths.DOCKER_CONF} names a key twice, so dlbox cannot add to it. Correct it.")
