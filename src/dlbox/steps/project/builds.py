"""Commands that run again only when their inputs or the toolkit have changed, or their outputs are gone."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from dlbox import catalog, versions
from dlbox.errors import HostError
from dlbox.remote.script import Script, contents, login_apart
from dlbox.resources import Action, Later
from dlbox.steps import apt
from dlbox.steps.context import Declared
from dlbox.steps.project import sources
from dlbox.steps.project.place import ProjectPlace
from dlbox.unknown import required


def build(
    place: ProjectPlace,
    name: str,
    command: str,
    cwd: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
    clean: str | None,
) -> Iterator[Declared]:
    def lines(names: Sequence[str]) -> str:
        return "\n".join(place.path(one if one.startswith(("$ENV", "/")) else f"{cwd}/{one}") for one in names)

    folder = place.path(cwd)
    stamp = f"{place.state}/builds/{re.sub(r'[^A-Za-z0-9]+', '-', name)}-{_short(name, folder)}"
    script = Script(
        "project/build",
        activation=place.activation,
        folder=folder,
        stamp=stamp,
        command=command,
        identity=_short(command),
        clean=clean,
        input_lines=lines(inputs),
        output_lines=lines(outputs),
    )
    yield place.ensure(f"build {name}", script)


def _short(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def image(place: ProjectPlace, tag: str, target: str | None) -> Iterator[Declared]:
    """Build a Docker image, unless its label says that it was built from the project's present files."""
    digest = _short(place.look("digest", place.root), target or "")
    options = [*(["--target", target] if target else []), "--label", f"dlbox.inputs={digest}", "--tag", tag]
    found = required(place.host.lookups.docker_image(tag))
    if found.is_docker_stopped:
        yield Action("start-docker", "start Docker", Script("change/start-docker"), once=True)
        yield Later(f"build the image {tag}, unless it is up to date")
        return
    script = Script("change/docker-build", *options, place.root)
    yield Action(f"image:{tag}", f"build the image {tag}", script, found.inputs != digest, once=True, irreversible=True)


def samples(place: ProjectPlace, into: str) -> Iterator[Declared]:
    version, name = place.toolkit.version, "the CUDA samples"
    url = place.host.settings.cuda_samples_source or catalog.table("frameworks")["samples_repository"]
    folder = f"{into}/cuda-samples-{version}"
    # From 12.8 they use CMake, and each sample sets a list of cards of its own that no flag overrides.
    yield from apt.require(place.host, "git", "make", *(["cmake"] if versions.between(version, "12.8", None) else []))
    if place.exists(f"{place.path(folder)}/.git"):
        yield from build(place, name, contents("project/samples"), folder, ["."], ["bin"], None)
        return
    if place.host.machine.has("git"):
        # Not every toolkit has a tag of its own.
        said = place.run(Script("project/tags", **login_apart(url))).output
        listed = re.findall(r"refs/tags/v([\d.]+)$", said, re.MULTILINE)
        tags = [tag for tag in listed if versions.between(tag, str(versions.major(version)), version)]
        if not tags:
            raise HostError(f"dlbox_cuda_samples_source cannot be reached, or has no tag for CUDA {version}.")
        yield from sources.clone(place, url, folder, f"v{max(tags, key=versions.key)}")
    else:
        yield Later(f"clone the samples of CUDA {version}")
    yield Later(f"build {name}")
