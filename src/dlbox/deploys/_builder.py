"""Compile TensorFlow on one host. The compile belongs to the host, and goes on if the controller goes away."""

import time
from collections.abc import Iterator
from shlex import quote

import gevent

from dlbox import paths
from dlbox.deploys import _bazel, _packages, _source
from dlbox.deploys._session import Session
from dlbox.deploys._wheel_store import WheelStore
from dlbox.facts.base import Probe
from dlbox.facts.builds import BUILDS, ERRORS, BuildState, build_state
from dlbox.operations import files
from dlbox.operations.shell import PROGRESS_SECONDS, Change, HostError
from dlbox.plan import recipe
from dlbox.plan.build import is_hermetic, jobs
from dlbox.plan.stack import Build, FrameworkChoice, Stack, WheelId
from dlbox.text import printable

_TOOLS = ("git", "patch", "patchelf", "python3-dev", "python3-venv", "unzip", "xz-utils", "zip")
_LEAST_MEMORY_GB = 6
# What is asked of a disk that already holds Bazel's cache.
_RESUMING_GB = 5


def state_of(session: Session) -> BuildState:
    return build_state(session.shell.read(BUILDS))


def problem(session: Session, stack: Stack, build: Build, state: BuildState) -> str | None:
    """Why this host cannot build."""
    machine, wanted = session.machine, session.settings.build_disk_gb
    needed = min(wanted, _RESUMING_GB) if state.has_cache else wanted
    if state.free_gb is not None and state.free_gb < needed:
        return f"{paths.BUILD} has {state.free_gb:.1f} GB free, and the build needs about {needed} GB"
    if (free := machine.cpu.free_gb) is not None and free < _LEAST_MEMORY_GB and not session.settings.build_jobs:
        return f"it has {free:.1f} GB of memory free, and the build needs {_LEAST_MEMORY_GB} GB"
    compiler = f"g++-{build.inputs['gcc']}"
    if not machine.has(compiler) and not session.repositories.offers(machine).has(compiler):
        return f"nvcc {build.inputs['cuda']} needs {compiler}, and no repository has it"
    missing = stack.toolkit.install or (stack.cudnn and not stack.cudnn.adopted)
    if missing and session.executing and not is_hermetic(build.inputs["tensorflow"]):
        return "its CUDA and cuDNN are not installed yet"
    return None


def make(session: Session, stack: Stack, choice: FrameworkChoice, build: Build, wheel: WheelId) -> Iterator[Change]:
    state = state_of(session)
    if state.running:
        session.say(f"attaching to the build that is already running; its log is {paths.BUILD_LOG}")
        attached, state = state.started == wheel.name, _wait(session)
        if attached and wheel.name not in state.wheels:
            raise _failure(session, state)
    if wheel.name not in state.wheels:
        yield from _prepare(session, stack, build, state)
        version = _bazel.version_for(session, stack)
        yield from _bazel.install(session, version)
        yield _start(session, stack, choice, build, wheel, version)
        state = _wait(session)
        if wheel.name not in state.wheels:
            raise _failure(session, state)
    path = state.wheels[wheel.name]
    probe = Probe("checksum", f"sha256sum <{quote(path)}", extra_seconds=300)
    checksum = session.shell.read(probe).text(probe)[:64]
    store = WheelStore(session.settings)

    def collect() -> None:
        file = path.rpartition("/")[2]
        store.add(wheel, build, file, checksum, session.host.name, lambda to: session.shell.download(path, str(to)))

    yield Change(f"keep the wheel on the controller, in {store.folder / wheel.name}", "true", collect)


def _prepare(session: Session, stack: Stack, build: Build, state: BuildState) -> Iterator[Change]:
    yield from _packages.require(session, stack, *_TOOLS, f"g++-{build.inputs['gcc']}")
    user, cache = paths.BUILD_USER, session.settings.bazel_repository_cache
    yield Change(
        f"prepare {paths.BUILD} for the user {user}",
        f"""
id {user} || useradd --system --user-group --home-dir {paths.BUILD} --shell /usr/sbin/nologin {user}
mkdir -p {paths.BUILD} {paths.WHEELS}; chown {user}: {paths.BUILD}/
{f"[ -e {quote(cache)} ] || install -d -o {user} -g {user} {quote(cache)}" if cache else ""}
""",
    )
    if state.source != build.need.key:
        yield from _source.unpack(session, build)


def _start(session: Session, stack: Stack, choice: FrameworkChoice, build: Build, wheel: WheelId, bazel: str) -> Change:
    settings, cpu = session.settings, session.machine.cpu
    count = settings.build_jobs or jobs(cpu.cores, cpu.free_gb)
    tools, out = f"{paths.HOME}/build-python{choice.python}", f"{paths.BUILD}/out"
    caches = {"remote_cache": settings.bazel_remote_cache, "repository_cache": settings.bazel_repository_cache}
    # In a file, since a cache's URL may hold a password.
    rc = "".join(f"build --{name}={quote(value)}\n" for name, value in caches.items() if value)
    compile_ = f"""
export PATH={paths.BAZEL}/{bazel}:{tools}/bin:$PATH TMPDIR={paths.BUILD}/tmp
export USER={paths.BUILD_USER} LOGNAME={paths.BUILD_USER}
(umask 077; printf %s {quote(rc)} >{paths.BUILD}/caches.bazelrc)
echo {wheel.name} >{paths.BUILD}/started
out={out}; rm -rf "$out" "$TMPDIR"; mkdir "$out" "$TMPDIR"; cd {paths.BUILD}/source
{recipe.script(build, wheel, stack.toolkit.path, f"{tools}/bin/python", count)}
"""
    # If memory runs out, the build is what the kernel kills, not someone's job.
    supervise = f"""
echo 1000 >/proc/self/oom_score_adj || true
printf %s {quote(compile_)} | nice -n 19 ionice -c 3 -t {_source.AS_BUILDER} sh -ec 'eval "$(cat)" </dev/null' 8>&-
new={paths.WHEELS}/.new; rm -rf $new; mkdir $new
find {out}/ -maxdepth 1 -type f -name '*.whl' -exec install -m 644 -t $new {{}} +
ls $new/*.whl; sync $new/*.whl; mv -T $new {paths.WHEELS}/{wheel.name}; rm -rf {out}
"""
    script = f"{paths.STATE}/build.sh"
    return Change(
        f"build TensorFlow {choice.version} for {', '.join(wheel.capabilities)} with {count} jobs",
        f"""
exec 8>{paths.BUILD_LOCK}
flock -w 5 8 || {{ echo 'Another controller has just started a build.'; exit 0; }}
{session.uv.venv(tools, choice.interpreter or choice.python, recipe.tools(build))}
{files.write(script, supervise.encode(), 0o600)}
[ ! -e {paths.BUILD_LOG} ] || mv {paths.BUILD_LOG} {paths.BUILD_LOG}.1
setsid sh -e {script} </dev/null >{paths.BUILD_LOG} 2>&1 &
""",
    )


def _wait(session: Session) -> BuildState:
    start = shown = time.monotonic()
    while (state := state_of(session)).running:
        now = time.monotonic()
        # Often at first, when most failures come; then a line every few minutes.
        if now - shown > min(300, max(PROGRESS_SECONDS, (now - start) / 10)):
            shown = now
            session.host.log(
                f"  {time.strftime('%H:%M:%S', time.gmtime(now - start))} {printable(state.last_line)[:110]}"
            )
        gevent.sleep(min(PROGRESS_SECONDS, 0.5 + (now - start) / 10))
    return state


def _failure(session: Session, state: BuildState) -> HostError:
    lines = dict.fromkeys(line for line in session.shell.read(ERRORS).text(ERRORS).split("\n") if line.strip())
    advice = "Mend that and run again: Bazel keeps what it has compiled."
    if any("No space left" in line for line in lines) or (state.free_gb is not None and state.free_gb < 0.05):
        advice = f"The disk under {paths.BUILD} is full. Free some space and run again."
    elif any("Killed" in line for line in lines):
        advice = "The compiler was killed, probably for memory. Lower dlbox_build_jobs and run again."
    shown = "".join(f"    {line[:400]}\n" for line in lines)
    return HostError(
        f"TensorFlow's build failed:\n{shown}{advice} "
        f"The installed TensorFlow is untouched. The log is {paths.BUILD_LOG}."
    )
