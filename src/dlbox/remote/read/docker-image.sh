#!/bin/sh
# The digest of what an image was built from.
docker image inspect --format '{{index .Config.Labels "dlbox.inputs"}}' -- "$1"
