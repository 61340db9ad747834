#!/bin/sh
# Log root's Docker in to a registry.
printf %s "$3" | docker --config /root/.docker login --username "$2" --password-stdin -- "$1"
