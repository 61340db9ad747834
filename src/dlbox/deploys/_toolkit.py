"""Step: the CUDA toolkits, and /usr/local/cuda."""

from collections.abc import Iterator
from shlex import quote

from pyinfra.api import deploy

from dlbox import paths
from dlbox.deploys import _packages
from dlbox.deploys._converge import converge, require_space
from dlbox.deploys._session import Session
from dlbox.operations.apt import Transaction
from dlbox.operations.shell import Change
from dlbox.plan import apt_files
from dlbox.plan.stack import Stack, ToolkitChoice
from dlbox.plan.toolkit import is_spread


@deploy("toolkit")
def toolkit() -> None:
    """Install the planned toolkits side by side, and point /usr/local/cuda at the chosen one."""
    converge(name="Install the CUDA toolkit", step=changes, log="toolkit")


def transaction(session: Session, stack: Stack, choice: ToolkitChoice) -> Transaction:
    # A distribution's toolkit depends on the driver's libraries, which must be the planned driver's.
    pins = _packages.driver_pins(session, stack) | apt_files.toolkit_pin(choice)
    return Transaction(f"toolkit-{choice.version}", choice.install, pins=pins)


def changes(session: Session, stack: Stack) -> Iterator[Change]:
    require_space(session, stack, ["toolkit"])
    whole = session.machine.cuda.facades
    for path in whole:
        if not whole[path]:
            yield Change(f"retire {path}, whose links no longer hold", f"backup {quote(path)}")
    if session.machine.cuda.default == paths.CUDA and stack.toolkit.path != paths.CUDA:
        yield _move_aside(session)

    for choice in stack.toolkits:
        yield from install(session, stack, choice)
    if session.machine.cuda.default != stack.toolkit.path:
        yield Change(f"point {paths.CUDA} at CUDA {stack.toolkit.version}", _select(stack.toolkit.path))


def install(session: Session, stack: Stack, choice: ToolkitChoice) -> Iterator[Change]:
    """One toolkit, with /usr/local/cuda left as it is."""
    before = session.machine.cuda.default
    if choice.install:
        # NVIDIA's packages point /usr/local/cuda at the newest toolkit. No job should see that, even briefly.
        restore = _select(before) if before and before != paths.CUDA else ""
        description = f"install CUDA {choice.version}"
        yield from _packages.install(session, stack, description, transaction(session, stack, choice), after=restore)
    if is_spread(choice) and not session.machine.cuda.facades.get(choice.path):
        yield _lay_out(choice)
    yield from _tie_compiler(session, stack, choice)


def _select(path: str) -> str:
    """NVIDIA's packages manage the link with update-alternatives, and would undo a plain one."""
    return f"""
if update-alternatives --list cuda 2>/dev/null | grep -qxF {quote(path)}; then
    point {paths.CUDA} /etc/alternatives/cuda
    update-alternatives --set cuda {quote(path)}
elif update-alternatives --list cuda >/dev/null 2>&1; then
    point {paths.CUDA} /etc/alternatives/cuda
    update-alternatives --install {paths.CUDA} cuda {quote(path)} 1
    update-alternatives --set cuda {quote(path)}
else
    point {paths.CUDA} {quote(path)}
fi
"""


def _move_aside(session: Session) -> Change:
    """/usr/local/cuda is a real folder. If it is a toolkit, it stays usable under its version's name."""
    version = next((one.version for one in session.machine.cuda.toolkits if one.path == paths.CUDA), None)
    if version is None:
        return Change(f"back up the folder {paths.CUDA}, which holds no toolkit", f"backup {paths.CUDA}")
    new = quote(f"{paths.CUDA}-{version}")
    return Change(
        f"move the folder {paths.CUDA} to {new}",
        f"if [ -e {new} ]; then backup {paths.CUDA}; else mv -T {paths.CUDA} {new}; fi\npoint {paths.CUDA} {new}",
    )


def _tie_compiler(session: Session, stack: Stack, choice: ToolkitChoice) -> Iterator[Change]:
    """nvcc searches its own nvvm/bin first, so a link there changes its compiler and nobody else's."""
    tied = next((one.compiler for one in session.machine.cuda.toolkits if one.path == choice.path), None)
    if choice.compiler and tied != choice.compiler:
        yield from _packages.require(session, stack, choice.compiler)
        folder, gcc = quote(f"{choice.path}/nvvm/bin"), choice.compiler.replace("g++", "gcc")
        yield Change(
            f"make CUDA {choice.version} compile with {choice.compiler}",
            f"mkdir -p {folder}\npoint {folder}/gcc /usr/bin/{gcc}\npoint {folder}/g++ /usr/bin/{choice.compiler}",
        )


def _lay_out(choice: ToolkitChoice) -> Change:
    """Give a distribution's toolkit, which lies all over /usr, the folder that build systems expect."""
    root = quote(choice.path)
    return Change(
        f"lay out CUDA {choice.version} under {choice.path}",
        rf"""
new=/usr/local/.cuda-dlbox; rm -rf $new; mkdir -p $new/bin $new/include $new/lib64 $new/nvvm/bin
packages=$(dpkg-query -Wf '${{db:Status-Abbrev}} ${{source:Package}} ${{binary:Package}}\n' |
    awk '$1 ~ /^.i/ && $2 ~ /^(nvidia-cuda-toolkit|cccl|cub|libthrust|libcudacxx)$/ {{ print $3 }}')
dpkg -L $packages | sed -nE '
    s#^/usr/bin/[^/]+$#bin &#p
    s#^/usr/include/[^/]+$#include &#p
    s#^/usr/lib/x86_64-linux-gnu/(lib[^/]+|stubs)$#lib64 &#p
    s#^/usr/lib/nvidia-cuda-toolkit/libdevice$#nvvm &#p
    s#^/usr/lib/nvidia-cuda-toolkit/bin/(cicc)$#nvvm/bin &#p
    s#^/usr/lib/nvidia-cuda-toolkit/bin/(crt)$#bin &#p' | sort -u |
while read -r folder file; do
    # The driver's own libraries do not belong to a toolkit.
    case $file in */libnvidia-*|*/libcuda.so*|*/bin/nvcc) continue ;; esac
    if [ -e "$file" ]; then ln -s "$file" "$new/$folder/"; fi
done
cat >$new/bin/nvcc <<'END'
#!/bin/sh
# {paths.MARK}
# nvcc asks the first gcc on the path about itself, and that one may have no C++.
PATH=/usr/lib/nvidia-cuda-toolkit/bin:$PATH
# As system headers, since CUDA 12's clash with glibc 2.41 is an error anywhere else.
exec /usr/bin/nvcc "$@" -isystem {root}/include -L{root}/lib64
END
chmod 755 $new/bin/nvcc
if [ -e {root} ]; then backup {root}; fi
mv -T $new {root}
""",
    )
