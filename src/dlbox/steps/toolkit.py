"""The CUDA toolkits side by side, and /usr/local/cuda."""

from collections.abc import Iterator
from shlex import quote

from dlbox import paths
from dlbox.configuration import apt_files, loader_files
from dlbox.configuration.marks import owned_script
from dlbox.errors import HostError
from dlbox.plan import presence
from dlbox.plan.stack import Stack, ToolkitChoice
from dlbox.plan.toolkit import is_spread
from dlbox.records.journal import toolkit_key
from dlbox.records.reads import Reads
from dlbox.remote.script import Script
from dlbox.resources import Action, DefaultToolkit, File, Handling, Limits, Link, Packages, Tree
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, cuda_step
from dlbox.unknown import required

# Parts of the last release's toolkit, such as libcupti11.8, which an upgrade leaves behind.
_LEFT_BEHIND = r"lib(cu|acc|npp|nv)[a-z0-9+-]*\d\d\.\d"
_NVCC = """\
# nvcc asks the first gcc on the path about itself, and that one may have no C++.
PATH=/usr/lib/nvidia-cuda-toolkit/bin:$PATH
# As system headers, since CUDA 12's clash with glibc 2.41 is an error anywhere else.
exec /usr/bin/nvcc "$@" -isystem {root}/include -L{root}/lib64
"""


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    state = host.machine.cuda
    for path, whole in state.layouts.items():
        if not whole:
            script = Script("change/retire-layout", root=path)
            yield Action(f"retire:{path}", f"retire {path}, whose links no longer hold", script)
    default = state.default if state.layouts.get(state.default or "", True) else None
    if default == paths.CUDA and stack.toolkit.path != paths.CUDA:
        if mounts := [one for one in host.machine.mounts if f"{one}/".startswith(f"{paths.CUDA}/")]:
            raise HostError(
                f"A filesystem is mounted on {mounts[0]}, so {paths.CUDA} cannot be made a link to CUDA "
                f"{stack.toolkit.version}. Mount it elsewhere, or set dlbox_cuda to the toolkit that it holds."
            )
        # A real folder. If it is a toolkit, it stays usable under its version's name.
        version = next((one.version for one in state.toolkits if one.path == paths.CUDA), None)
        default = version and f"{paths.CUDA}-{version}"
        if default:
            script = Script("change/rename-cuda", new_name=default)
            yield Action("rename-cuda", f"move the folder {paths.CUDA} to {default}", script)
        else:
            yield Link(paths.CUDA, None, f"back up the folder {paths.CUDA}, which holds no toolkit")
    for choice in stack.toolkits:
        yield from install(host, stack, choice, default)
    if default not in (None, stack.toolkit.path) and any(one.path.startswith(f"{paths.CUDA}/") for one in state.loader):
        # The loader knew the old toolkit only by way of the link.
        conf = loader_files.cuda_conf(host.file(paths.LOADER_CONF), [str(default)])
        yield File(paths.LOADER_CONF, conf, description=f"keep the libraries of {default} loadable")
    description = f"point {paths.CUDA} at CUDA {stack.toolkit.version}"
    yield (link := DefaultToolkit(paths.CUDA, stack.toolkit.path, description))
    yield Action("ldconfig", description, Script("change/ldconfig"), due=False, after=[link])


def packages(host: Context, stack: Stack, choice: ToolkitChoice, default: str | None = None) -> Packages:
    # NVIDIA's packages point /usr/local/cuda at the newest toolkit. No job should see that, even briefly.
    point_back = Script("change/select-cuda", toolkit=default) if default not in (None, paths.CUDA) else None
    return Packages(
        toolkit_key(choice.version),
        f"install CUDA {choice.version}",
        choice.packages,
        # A distribution's toolkit depends on the driver's libraries, which must be the planned driver's.
        pins=apt.pins_for_driver(host, stack) | apt_files.toolkit_pin(choice),
        due=True,
        limits=Limits(removable=f".*cudnn.*|{_LEFT_BEHIND}" if is_spread(choice) else ""),
        handling=Handling(after=point_back),
    )


def install(host: Context, stack: Stack, choice: ToolkitChoice, default: str | None) -> Iterator[Declared]:
    """One toolkit, with /usr/local/cuda left at `default`."""
    state = host.machine.cuda
    if not presence.has_toolkit(host.machine, choice):
        _require_free(host, choice, default)
        yield from apt.install(host, packages(host, stack, choice, default))
    if is_spread(choice):
        nvcc = owned_script(_NVCC.format(root=quote(choice.path)))
        script = Script("change/lay-out-toolkit", root=choice.path, nvcc=nvcc)
        description = f"lay out CUDA {choice.version} under {choice.path}"
        yield Tree(description, choice.path, script, present=bool(state.layouts.get(choice.path)))
    # nvcc searches its own nvvm/bin first, so a link there changes its compiler and nobody else's.
    tied = next((one.compiler for one in state.toolkits if one.path == choice.path), None)
    if choice.compiler and tied != choice.compiler:
        yield from apt.require(host, choice.compiler)
        for name in ("gcc", "g++"):
            target = f"/usr/bin/{choice.compiler.replace('g++', name)}"
            yield Link(
                f"{choice.path}/nvvm/bin/{name}", target, f"make CUDA {choice.version} compile with {choice.compiler}"
            )


def _require_free(host: Context, choice: ToolkitChoice, default: str | None) -> None:
    """Refuse to install over a toolkit from a runfile. dpkg would overwrite its files, and anyone's patches."""
    folder = paths.CUDA if default == choice.path and choice.path not in host.machine.links else choice.path
    taken = folder in host.machine.links and folder not in host.machine.cuda.layouts
    if taken and (file := required(host.lookups.unowned_file(folder))):
        raise HostError(
            f"CUDA {choice.version} would be installed over {folder}, which holds files of no package, such as "
            f"{file}. Move that folder aside, or choose settings that it fits."
        )


_READS = Reads(files=(paths.LOADER_CONF,), links=(paths.CUDA, f"{paths.CUDA}-*", f"{paths.CUDA}*/nvvm/bin/g??"))
STEP = cuda_step("toolkit", "toolkit", _declare, reads=_READS, installs=("toolkit",))
