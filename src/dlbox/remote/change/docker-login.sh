#!/bin/sh
# Log root's Docker in to a registry.
: "${registry?}" "${user?}" "${token?}"
printf %s "$token" | docker --config /root/.docker login --username "$user" --password-stdin -- "$registry"
