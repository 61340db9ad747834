#!/bin/sh
# Run a script as a project's owner, in their home. It goes through a pipe, so no secret is on a command line.
# The scripts beside this one take a `mode`, "check" or "apply": a check succeeds if there is nothing to apply.
: "${owner?}" "${script?}"
printf 'cd\necho "in the home"\n%s' "$script" | runuser -u "$owner" -- bash -ec 'eval "$(cat)" </dev/null'
