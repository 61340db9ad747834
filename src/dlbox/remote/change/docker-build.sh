#!/bin/sh
# Build an image.
DOCKER_BUILDKIT=1 docker build "$@"
