#!/bin/sh
# Whether root's Docker holds this login.
: "${entry?}"
[ -e /root/.docker/config.json ] || exit 0
case $(must cat /root/.docker/config.json) in *"\"$entry\""*) echo yes ;; esac
