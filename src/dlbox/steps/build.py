"""Build TensorFlow, on one host for all whose inputs match. The compile goes on if the controller goes away."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from shlex import quote

from dlbox import catalog, paths, programs
from dlbox.checks import builds
from dlbox.errors import HostError
from dlbox.plan import presence, recipe
from dlbox.plan.build import hours, is_hermetic, jobs
from dlbox.plan.stack import Build, FrameworkChoice, Stack, WheelId
from dlbox.records.extras import BuildState
from dlbox.remote.script import Script, words
from dlbox.resources import Action, AwaitWheel, CollectWheel, Compile, Later, Source
from dlbox.settings.read import is_archive
from dlbox.steps import apt, bazel, venvs
from dlbox.steps.context import Context, Declared, Note, gpu_step
from dlbox.text import has_secret
from dlbox.unknown import required

# XLA's rules call xxd, late in the build.
_TOOLS = ("git", "patch", "patchelf", "python3-dev", "python3-venv", "unzip", "xxd", "xz-utils", "zip")
_LEAST_MEMORY_GB = 6
# The free space that is enough on a disk that already holds Bazel's cache.
_RESUMING_GB = 5
_COLLECT = "keep the wheel on the controller"
_PROVE_AND_COLLECT = "prove the built wheel, and keep it on the controller"


def lacks_wheel(host: Context, stack: Stack) -> Build | None:
    """The build that the host needs, if neither it nor the controller has its wheel."""
    choice = stack.tensorflow
    if not choice or not choice.build or presence.has_framework(host.machine, choice):
        return None
    return None if host.lookups.stored_wheel(choice.build.need) else choice.build


def problem(host: Context, build: Build, state: BuildState) -> str | None:
    """Why this host cannot build."""
    machine, wanted = host.machine, host.settings.build_disk_gb
    needed = min(wanted, _RESUMING_GB) if state.has_cache else wanted
    if state.free_gb is not None and state.free_gb < needed:
        return f"{paths.BUILD} has {state.free_gb:.1f} GB free, and the build needs about {needed} GB"
    if (free := machine.cpu.free_gb) is not None and free < _LEAST_MEMORY_GB and not host.settings.build_jobs:
        return f"it has {free:.1f} GB of memory free, and the build needs {_LEAST_MEMORY_GB} GB"
    for compiler in build.compilers:
        if not machine.has(compiler) and not host.lookups.offers().has(compiler):
            return f"nvcc {build.inputs['cuda']} needs {compiler}, and no repository has it"
    return None


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    choice, build = stack.tensorflow, lacks_wheel(host, stack)
    if not choice or not build:
        return
    elected = host.lookups.election(build.need)
    if elected.builder and not elected.awaited:
        yield Note(f"{elected.builder} builds TensorFlow {choice.version} for this host.")
        return
    if elected.builder:
        yield AwaitWheel(
            "await-wheel", f"wait for {elected.builder} to build TensorFlow {choice.version}", None, once=True
        )
        yield Later(f"build it here if {elected.builder} drops out")
        return
    state, name = required(host.lookups.build_state()), elected.wheel.name
    if name in state.wheels:
        yield _prove(host, choice, elected.wheel, state.wheels[name])
        yield CollectWheel("collect-wheel", _COLLECT, None)
    elif state.running and not elected.awaited:
        yield builds.running(state)
    elif state.running:
        yield Note(f"attaching to the build that is already running; its log is {paths.BUILD_LOG}")
        yield Compile("follow-build", "follow the running build", None, wheel=name if state.started == name else None)
        yield Later(_PROVE_AND_COLLECT)
    else:
        if state.started == name and not elected.awaited:
            yield builds.failed(state)
        yield from _compile(host, stack, choice, build, elected.wheel, state)


def _compile(
    host: Context, stack: Stack, choice: FrameworkChoice, build: Build, wheel: WheelId, state: BuildState
) -> Iterator[Declared]:
    lacking, cpu, awaited = presence.lacking(host.machine, stack), host.machine.cpu, host.settings.build_wait
    lacks_cuda = stack.toolkit in lacking or stack.cudnn in lacking
    if lacks_cuda and not is_hermetic(choice.version) and not host.expects("toolkit", "cudnn"):
        raise HostError("TensorFlow cannot be built here, since CUDA and cuDNN are not installed yet.")
    count = host.settings.build_jobs or jobs(cpu.cores, cpu.free_gb)
    description = f"build TensorFlow {choice.version} for {', '.join(wheel.capabilities)}"
    yield from apt.require(host, *_TOOLS, *build.compilers)
    hint = " dlbox_build_wait = False would leave it to run by itself." if awaited else ""
    yield Note(
        f"The build takes roughly {hours(len(wheel.capabilities), count)} hours, with {count} jobs. "
        f"Its log is {paths.BUILD_LOG}.{hint}"
    )
    prepare = Script("build/prepare", cache=host.settings.bazel_repository_cache)
    yield Action(
        "prepare-build", f"prepare {paths.BUILD} for the user {paths.BUILD_USER}", prepare, once=True, irreversible=True
    )
    if state.source != build.need.key:
        yield _unpack(host, build)
        yield from (Later("install the Bazel that the source asks for"), Later(description))
    else:
        version = bazel.version_for(host, stack)
        yield from bazel.install(host, version)
        start = _start(host, stack, choice, build, wheel, version, count)
        yield Compile("compile", description, start, once=not awaited, wheel=wheel.name, awaited=awaited)
    if awaited:
        yield Later(_PROVE_AND_COLLECT)


def _prove(host: Context, choice: FrameworkChoice, wheel: WheelId, path: str) -> Action:
    """Try a wheel in a new venv before the controller keeps it. That venv is the one which this host then takes."""
    script = venvs.stage(host, choice, *venvs.for_own_wheel(choice, path, wheel.capabilities))
    advice = f"The controller has not kept it. If it is at fault, delete {paths.WHEELS}/{wheel.name} to build it again."
    return Action("prove-wheel", "prove the built wheel", script, once=True, advice=advice)


def _unpack(host: Context, build: Build) -> Action:
    settings, lookups = host.settings, host.lookups
    where = settings.tensorflow_source or catalog.table("frameworks")["tensorflow_repository"]
    if not is_archive(where):
        source = Source(where, ref=build.ref)
    else:
        source = Source(
            where if "://" in where else lookups.controller_file("tensorflow_source", where), build.inputs["source"]
        )
    patches = [lookups.controller_file("tensorflow_patches", name) for name in settings.tensorflow_patches]
    pairs = (part for patch in patches for part in (patch.name, _patch(host, patch)))
    script = Script("build/as-builder", script=Script("build/unpack", *pairs, key=build.need.key))
    return Action("unpack-source", "unpack TensorFlow's source", script, source=source)


def _patch(host: Context, path: Path) -> bytes:
    """A patch in the UTF-8 that `patch` reads, with its last line ended. PowerShell's `>` writes UTF-16."""
    content = host.lookups.controller_bytes(path) or b""
    try:
        text = content.decode(json.detect_encoding(content), "surrogateescape")
    except UnicodeError as error:
        raise HostError(f"The patch {path} is not text ({error}). Save it again.") from None
    if not text.strip():
        raise HostError(f"The patch {path} is empty. Save it again, or take it out of dlbox_tensorflow_patches.")
    return (text.removesuffix("\n") + "\n").encode(errors="surrogateescape")


def _start(
    host: Context, stack: Stack, choice: FrameworkChoice, build: Build, wheel: WheelId, bazel_version: str, count: int
) -> Script:
    """The script that starts the build in the background. Flags that may hold a password are passed apart."""
    settings, tools = host.settings, f"{paths.HOME}/build-python{choice.python}"
    caches = {"remote_cache": settings.bazel_remote_cache, "repository_cache": settings.bazel_repository_cache}
    how = recipe.recipe(build, wheel, stack.toolkit.path, f"{tools}/bin/python", count)
    private = [*(f"--{name}={value}" for name, value in caches.items() if value), *filter(has_secret, how.flags)]
    compile_ = Script(
        "build/compile",
        *(flag for flag in how.flags if not has_secret(flag)),
        name=wheel.name,
        path=f"{paths.BAZEL}/{bazel_version}:{tools}/bin",
        private_flags="".join(f"build {quote(flag)}\n" for flag in private),
        variables=_lines(how.variables),
        checked=_lines(how.checked),
        target=how.target,
        version=choice.version,
        gpu_code=programs.source("gpu_code"),
        capabilities=words(wheel.capabilities),
        same_archives="\n".join(map(words, catalog.table("frameworks")["same_archives"])),
    )
    supervise = Script("build/supervise", name=wheel.name, compile=Script("build/as-builder", script=compile_))
    python = choice.interpreter or choice.python
    return venvs.online(host, Script("build/start", *recipe.tools(build), tools=tools, python=python, script=supervise))


def _lines(variables: Mapping[str, str]) -> str:
    return "\n".join(f"{name}={value}" for name, value in variables.items())


STEP = gpu_step("build", "build", _declare, builds=True)
