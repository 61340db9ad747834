#!/bin/sh
# Whether root's Docker holds this login.
printf '"%s"' "$1" | grep -qFf - /root/.docker/config.json && echo yes
