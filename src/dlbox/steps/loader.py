"""Let the loader and login shells find CUDA."""

from collections.abc import Iterator

from dlbox import paths
from dlbox.configuration import loader_files
from dlbox.configuration.marks import owned, owned_script
from dlbox.plan.stack import Stack
from dlbox.records.machine import Machine
from dlbox.records.reads import Reads
from dlbox.remote.script import Script, contents
from dlbox.resources import Action, File, Later, Link, Resource
from dlbox.steps import apt
from dlbox.steps.context import Context, Declared, gpu_step

_PROFILE = owned(
    f"export CUDA_HOME={paths.CUDA}\n"
    f'case ":$PATH:" in *:{paths.CUDA}/bin:*) ;; *) export PATH="{paths.CUDA}/bin:$PATH" ;; esac\n'
    # A login through PAM has shown these already.
    f"case $-${{MOTD_SHOWN:+@}} in *@) ;; *i*) {paths.LOGIN_MESSAGE}; cat {paths.NOTICE} ;; esac 2>/dev/null || true\n"
    f"case $- in *i*) [ ! -x {paths.DEAD_ENVIRONMENTS} ] || {paths.DEAD_ENVIRONMENTS} || true ;; esac\n"
)
_FOR_ZSH = f"\n[ ! -r {paths.PROFILE} ] || . {paths.PROFILE}\n".encode()
_REFRESH = "refresh the loader's cache"


def _declare(host: Context, stack: Stack) -> Iterator[Declared]:
    machine = host.machine
    login_message = File(paths.LOGIN_MESSAGE, owned_script(contents("installed/login-message")), 0o755)
    if not stack.toolkits:
        yield login_message
        return
    ours = loader_files.cuda_conf(host.file(paths.LOADER_CONF), (one.path for one in stack.extra_toolkits))
    wanted = loader_files.without_stubs(machine) | {paths.LOADER_CONF: ours}
    # ldconfig made those links while the stubs were listed, and they stay when the line goes.
    conf: list[Resource] = [*apt.files(wanted), *(Link(link, None) for link in machine.stub_links)]
    yield from conf
    yield File(paths.PROFILE, _PROFILE)
    yield login_message
    # These shells do not read /etc/profile.d.
    if machine.has("tcsh") or machine.has("csh"):
        yield File(paths.CSH_PROFILE, owned(f"setenv CUDA_HOME {paths.CUDA}\nset path = ({paths.CUDA}/bin $path:q)\n"))
    if machine.has("fish"):
        text = f"set -gx CUDA_HOME {paths.CUDA}\ncontains $CUDA_HOME/bin $PATH; or set -gx PATH $CUDA_HOME/bin $PATH\n"
        yield File(paths.FISH_PROFILE, owned(text))
    if (zprofile := host.file(paths.ZSH_PROFILE)) and paths.PROFILE not in zprofile.text:
        # zsh has no folder for other programs' files. The empty line ends a last line that has no end.
        yield File(paths.ZSH_PROFILE, zprofile.content + _FOR_ZSH, description=f"add CUDA to {paths.ZSH_PROFILE}")
    if host.expects("plan", "packages", "driver", "toolkit", "cudnn"):
        yield Later(_REFRESH)
    else:
        yield Action("ldconfig", _REFRESH, Script("change/ldconfig"), due=_cache_is_stale(machine), after=conf)


def _cache_is_stale(machine: Machine) -> bool:
    """
    Whether the loader's cache lacks a library, or lists a stub or a file that is gone. The cache itself is read, so a
    run that stopped before ldconfig is healed by the next.
    """
    cached = {entry.file for entry in machine.cuda.loader}
    # Of several copies of one library only the newest is cached, so ask by name.
    names = {file.partition(".so")[0].rpartition("/")[2] for file in machine.cuda.libraries}
    found = {file.partition(".so")[0].rpartition("/")[2] for file in machine.cuda.libraries if file in cached}
    stubs = any("/stubs/" in entry.path for entry in machine.cuda.loader)
    return stubs or None in cached or names != found


_PROFILES = (paths.PROFILE, paths.CSH_PROFILE, paths.FISH_PROFILE, paths.ZSH_PROFILE, paths.LOGIN_MESSAGE)
_READS = Reads(files=("/etc/ld.so.conf", "/etc/ld.so.conf.d/*.conf", *_PROFILES))
STEP = gpu_step("loader", "loader", _declare, reads=_READS)
