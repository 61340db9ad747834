"""Commands that run again only when their inputs or the toolkit have changed, or their outputs are gone."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from shlex import join, quote

from dlbox import catalog, versions
from dlbox.deploys import _base
from dlbox.operations.shell import Change, HostError
from dlbox.project import _activation, _sources
from dlbox.project._place import Place

# Of a folder that git tracks, only the tracked files count, so what a build leaves there is no input.
_DIGEST = (
    _sources.GIT
    + r"""
digest() {
    for input; do
        echo "$input"
        if [ -f "$input" ]; then sha256sum <"$input"
        elif [ -n "$(git -C "$input" ls-files 2>/dev/null | head -n 1)" ]; then
            git -C "$input" ls-files -s --recurse-submodules; git -C "$input" diff --binary --submodule=diff -- .
        elif [ -d "$input" ]; then find -H "$input" -type f -printf '%P %s %T@\n' | sort
        fi
    done | sha256sum | cut -c -64
}
"""
)


def build(
    place: Place, name: str, command: str, cwd: str, inputs: Sequence[str], outputs: Sequence[str], clean: str | None
) -> Iterator[Change]:
    folder, activation = place.path(cwd), quote(_activation.path(place))
    stamp = quote(f"{place.state}/builds/{re.sub(r'[^A-Za-z0-9]+', '-', name)}-{_short(name, folder)}")

    def within(names: Sequence[str]) -> list[str]:
        return [place.path(one if one.startswith(("$ENV", "/")) else f"{cwd}/{one}") for one in names]

    prelude = f"""{_DIGEST}
[ -e {activation} ] || {{ echo "error: call the project's activation() before its builds"; exit 1; }}
DLBOX_NO_SECRETS=1 . {activation}; cd {quote(folder)}
tools=$({{ echo "$CUDA_HOME $CUDAARCHS $CUDAHOSTCXX"; nvcc --version; "$CUDAHOSTCXX" --version; }} 2>&1 | sha256sum)
state() {{ echo "$tools"; echo {_short(command)} $(digest {activation} {join(within(inputs))}); }}
"""
    made = "".join(f"[ -e {quote(path)} ]\n" for path in within(outputs))
    missing = "".join(
        f"[ -e {quote(path)} ] || {{ echo error: it did not make {quote(path)}; exit 1; }}\n"
        for path in within(outputs)
    )
    yield from place.ensure(
        f"build {name}",
        f'{prelude}{made}[ "$(state)" = "$(cat {stamp})" ]',
        f"""{prelude}
# make cannot see that the toolkit has changed. The old one's line stays until a build has succeeded.
if [ -e {stamp} ]; then
    [ "$(head -n 1 {stamp})" = "$tools" ] || {f"bash -ec {quote(clean)}" if clean else "export MAKEFLAGS=B"}
    sed -i 2d {stamp}
fi
nice bash -ec {quote(command)}
{missing}mkdir -p "$(dirname {stamp})"; state >{stamp}
""",
    )


def _short(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def image(place: Place, tag: str, target: str | None) -> Iterator[Change]:
    """The image itself carries the digest of what it was built from."""
    digest = _short(place.ask(f"{_DIGEST}digest {quote(place.root)}"), target or "")
    label = """docker image inspect --format '{{index .Config.Labels "dlbox.inputs"}}'"""
    if place.session.shell.answer(f"{label} -- {quote(tag)}") != digest:
        options = [*(["--target", target] if target else []), "--label", f"dlbox.inputs={digest}", "--tag", tag]
        yield Change(f"build the image {tag}", f"DOCKER_BUILDKIT=1 docker build {join(options)} {quote(place.root)}")


def samples(place: Place, into: str) -> Iterator[Change]:
    toolkit, settings = place.toolkit, place.session.settings
    url = settings.cuda_samples_source or catalog.table("frameworks")["samples_repository"]
    folder = f"{into}/cuda-samples-{toolkit.version}"
    yield from _base.ensure(
        place.session, "git", "make", *(["cmake"] if versions.between(toolkit.version, "12.8", None) else [])
    )
    if not place.ask(f"[ -e {quote(place.path(folder))}/.git ]; echo yes"):
        if not place.session.executing:
            yield Change(f"clone and build the samples of CUDA {toolkit.version}", "")
            return
        # Not every toolkit has a tag of its own.
        listed = re.findall(
            r"refs/tags/v([\d.]+)$", place.ask(f"{_sources.GIT}git ls-remote --tags -- {quote(url)}"), re.M
        )
        tags = [tag for tag in listed if versions.between(tag, str(versions.major(toolkit.version)), toolkit.version)]
        if not tags:
            raise HostError(f"dlbox_cuda_samples_source cannot be reached, or has no tag for CUDA {toolkit.version}.")
        yield from _sources.clone(place, url, folder, f"v{max(tags, key=versions.key)}")
    # From 12.8 they use CMake, and each sample sets a list of its own that no flag overrides.
    command = r"""
if [ -e CMakeLists.txt ]; then
    find . -name CMakeLists.txt -exec sed -i -E "s/(set\(CMAKE_CUDA_ARCHITECTURES )[^)]*/\1$CUDAARCHS/" {} +
    cmake -B bin -DCMAKE_CUDA_COMPILER="$CUDA_HOME/bin/nvcc"; cmake --build bin -j "$(nproc)"
else
    make -j "$(nproc)" CUDA_PATH="$CUDA_HOME" HOST_COMPILER="$CUDAHOSTCXX" SMS="${CUDAARCHS//;/ }"
fi
"""
    yield from build(place, "the CUDA samples", command, folder, ["."], ["bin"], None)
