"""What became of a build of TensorFlow, from the state of its host and the errors in its log."""

import re

from dlbox import paths
from dlbox.checks import Finding
from dlbox.records.extras import BuildState

_OR_A_WHEEL = "Or do without a build, with dlbox_tensorflow_wheel."


def running(state: BuildState) -> Finding:
    message = f"The build is still running: {state.last_line[:110].rstrip('.')}."
    return Finding("build-running", "info", message, "A deploy installs its wheel once it has ended.")


def failed(state: BuildState) -> Finding:
    """The finding for a build that failed while no run was waiting for it."""
    cause = next(iter(state.errors), state.last_line)[:200].rstrip(".")
    message = f"The last build of TensorFlow ended with no wheel: {cause}."
    fix = f"{way_out(state)} Each deploy starts it again. The log is {paths.BUILD_LOG}."
    return Finding("build-failed", "error", message, fix)


def way_out(state: BuildState) -> str:
    """The kind of failure, and what to do about it."""
    said = "\n".join(state.errors)
    download = re.search(r"Error downloading \[([^]]*)\]", said)
    url = download[1].rpartition(", ")[2] if download else "a file"
    if "No space left" in said or (state.free_gb is not None and state.free_gb < 0.05):
        return f"The disk under {paths.BUILD} is full. Free some space and run again."
    if changed := re.search(r"Checksum was ([0-9a-f]{64}) but wanted ([0-9a-f]{64})", said):
        return (
            f"A checksum has changed: {url} now has {changed[1]}, and TensorFlow's source pins {changed[2]}. A proxy "
            "may have answered in its place. If you have checked that the file is sound, change the pin with "
            f"dlbox_tensorflow_patches. {_OR_A_WHEEL}"
        )
    if download:
        return (
            f"A download is dead: Bazel could not fetch {url}. Check the host's network and dlbox_proxy. If the file "
            f"has moved, put a copy of it into {paths.BUILD}/archives on the host. {_OR_A_WHEEL}"
        )
    if "Killed" in said or "Server terminated abruptly" in said:
        return "The compiler was killed, probably for memory. Lower dlbox_build_jobs and run again."
    return "Mend that and run again: Bazel keeps what it has compiled."
