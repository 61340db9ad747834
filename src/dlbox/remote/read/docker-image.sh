#!/bin/sh
# The digest of what an image was built from, or "stopped" if only starting Docker would tell.
: "${tag?}"
. lib/dockerd.sh
if [ -S /run/docker.sock ] && ! dockerd_pid >/dev/null; then echo stopped; exit 0; fi
command -v docker >/dev/null || exit 0
docker image inspect --format '{{index .Config.Labels "dlbox.inputs"}}' -- "$tag" || must docker info >/dev/null
