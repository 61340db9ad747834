"""The one script that sets a shell up for a project, and the secrets that it reads."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from shlex import quote

from dlbox import catalog, paths
from dlbox.operations import files
from dlbox.operations.shell import Change, HostError
from dlbox.plan.apt_files import owned
from dlbox.plan.toolkit import compiler_of
from dlbox.project._place import Place

# What the shell would act on between double quotes, except a plain variable.
_ACTIVE = re.compile(r'["`\\]|\$(?![A-Za-z_]|\{\w+\})')


def path(place: Place) -> str:
    return f"{place.state}/activate.sh"


def _write(place: Place, description: str, target: str, content: bytes, mode: int) -> Iterator[Change]:
    same = f"sha256sum <{quote(target)} | grep -q ^{hashlib.sha256(content).hexdigest()}"
    check = f'{same}\n[ "$(stat -c %a {quote(target)})" = {mode:o} ]'
    return place.ensure(description, check, files.write(target, content, mode))


def _require_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise HostError(f"{name!r} cannot name an environment variable.")


def secrets(place: Place, names: Sequence[str]) -> Iterator[Change]:
    for name in names:
        _require_name(name)
        target = f"{place.state}/secrets/{name}"
        if value := os.environ.get(name):
            yield from _write(place, f"store the secret {name}", target, os.fsencode(value), 0o600)
        elif not place.ask(f"[ -s {quote(target)} ]; echo yes"):
            place.session.warn(f"{name} is not set in the controller's environment, so the project does not have it.")


def script(place: Place, variables: Mapping[str, str]) -> Iterator[Change]:
    toolkit, stack, state = place.toolkit, place.stack, quote(place.state)
    release = catalog.os_release(place.session.machine.os.name)
    assert release
    compiler = compiler_of(release, toolkit)[0]
    own = ""
    for name, value in variables.items():
        _require_name(name)
        escaped = _ACTIVE.sub(r"\\\g<0>", str(value))
        own += f'export {name}="{escaped}"\n'
    text = f"""\
export PROJECT_ROOT={quote(place.root)} CUDA_HOME={quote(toolkit.path)} CUDAHOSTCXX=/usr/bin/{compiler}
export CUDAARCHS={quote(";".join(cc.replace(".", "") for cc in stack.capabilities))}
export TORCH_CUDA_ARCH_LIST={quote(";".join(stack.capabilities))} CUDNN_PATH="$CUDA_HOME"
dlbox_state={state}
dlbox_add() {{
    eval "dlbox_now=\\${{$1:-}}"
    [ ! -d "$2" ] || case ":$dlbox_now:" in ":$2:"*) ;; *) export "$1=$2${{dlbox_now:+:$dlbox_now}}" ;; esac
}}
if [ -d "$dlbox_state/cudnn" ]; then CUDNN_PATH=$dlbox_state/cudnn; dlbox_add CPATH "$CUDNN_PATH/include"; fi
# The stubs are for the linker alone. At run time they would hide the driver.
dlbox_add LIBRARY_PATH "$CUDA_HOME/lib64/stubs"
for dlbox_folder in "$CUDA_HOME/lib64" "$CUDNN_PATH/lib64"; do
    dlbox_add LIBRARY_PATH "$dlbox_folder"; dlbox_add LD_LIBRARY_PATH "$dlbox_folder"
done
export LDFLAGS="-L$CUDNN_PATH/lib64 -L$CUDA_HOME/lib64 -L$CUDA_HOME/lib64/stubs"
for dlbox_folder in "$CUDA_HOME/bin" {paths.NSIGHT}/bin "$dlbox_state/env/bin"; do dlbox_add PATH "$dlbox_folder"; done
dlbox_add PYTHONPATH {paths.NSIGHT}/python
if [ -d "$dlbox_state/env/conda-meta" ]; then export CONDA_PREFIX="$dlbox_state/env"; fi
if [ -e "$dlbox_state/env/pyvenv.cfg" ]; then export VIRTUAL_ENV="$dlbox_state/env"; fi
if [ -z "${{DLBOX_NO_SECRETS:-}}" ] && [ -d "$dlbox_state/secrets" ]; then
    for dlbox_name in $(ls "$dlbox_state/secrets"); do
        export "$dlbox_name=$(cat "$dlbox_state/secrets/$dlbox_name")"
    done
fi
unset -f dlbox_add; unset dlbox_state dlbox_now dlbox_folder dlbox_name
{own}"""
    yield from _write(place, f"write {path(place)}", path(place), owned(text), 0o644)
