"""The recorded snapshot of a healthy desktop, the means to put one thing wrong in it, and what dlbox then finds."""

import json
from dataclasses import is_dataclass, replace

import snapshots
from dlbox import paths
from dlbox.checks.diagnosis import diagnose
from dlbox.checks.verdict import stack_of
from dlbox.commands.doctor import examine
from dlbox.records.health import CardState
from dlbox.records.results import Result
from shared import ROOT

RECORDING = snapshots.load()
HEALTHY = snapshots.replay(RECORDING).machine
CARD, (KERNEL,), (CUDA_SOURCE, *UBUNTU_SOURCES) = "0000:01:00.0", HEALTHY.driver.kernels, HEALTHY.sources
NEW_KERNEL = replace(KERNEL, release="6.8.0-117-generic")
# As a new value, it deletes the key.
GONE = object()
# The edits that take dlbox's own files away, as on a host that it has never deployed to.
UNTOUCHED = {("files", path): GONE for path, file in HEALTHY.files.items() if paths.MARK.encode() in file.content}


def edited(value, path, new):
    """A copy with `new` at that path of fields, keys and indexes."""
    if not path:
        return new
    step, *rest = path
    if is_dataclass(value):
        return replace(value, **{step: edited(getattr(value, step), rest, new)})
    if isinstance(value, tuple):
        return tuple(edited(one, rest, new) if index == int(step) else one for index, one in enumerate(value))
    changed = dict(value) | {step: edited(value.get(step), rest, new)}
    return {key: one for key, one in changed.items() if one is not GONE}


def host(faults):
    """The healthy machine with these edits. Each key is a path, such as "gpus/0/driver", or a tuple of its parts."""
    machine = HEALTHY
    for path, new in faults.items():
        machine = edited(machine, path.split("/") if isinstance(path, str) else path, new)
    return machine


def card(**state):
    return {"smi/cards": (CardState(CARD, **state),)}


def benchmark(name="healthy", *, whole=None, **tests):
    """A result from a real H200, as if this host's card had given it. Its link is the card's own."""
    data = json.loads((ROOT / f"tests/recorded/{name}.json").read_text())
    data["gpus"][0] |= {"address": CARD}
    for test, values in ({"link": {"generation": 3}} | tests).items():
        data["gpus"][0].setdefault("tests", {}).setdefault(test, {}).update(values)
    return Result.of(data | {"stack": stack_of(HEALTHY)} | (whole or {}))


def measured(*results):
    """The edits for a host with real cards and these benchmark results, newest first."""
    return {"simulated": False, "smi/failure": None, "benchmarks": results}


def diagnosed(faults, settings=None, planned=None):
    """The stack is the one that the healthy host has, with any edits in `planned`."""
    stack = snapshots.replay(RECORDING).reader.stack()
    for path, new in (planned or {}).items():
        stack = edited(stack, path.split("/"), new)
    return diagnose(host(faults), snapshots.replay(RECORDING, **(settings or {})).settings, stack)


def examined(faults=None, offered="", **settings):
    """`offered` is more lines for apt's list of packages."""
    answers = RECORDING["answers"] | {"offers": RECORDING["answers"]["offers"] + offered, "environments": ""}
    session = snapshots.replay(RECORDING | {"answers": answers}, **settings)
    session.reader._snapshot = lambda: host(faults or {})
    return examine(session).findings


def assert_found(findings, code, severity, words):
    found = [(one.code, one.severity, str(one)) for one in findings]
    assert any(one[:2] == (code, severity) and words in one[2] for one in found), found
