#!/bin/sh
# Run a script as a project's owner, in their home. It goes through a pipe, so no secret is on a command line.
# The scripts beside this one take "check" or "apply" first: a check succeeds if there is nothing to apply.
# shellcheck disable=SC2016 # for the inner shell
printf 'cd\n%s' "$2" | runuser -u "$1" -- bash -ec 'eval "$(cat)" </dev/null'
