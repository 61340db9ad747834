#!/bin/bash
# Run a command if its inputs or the toolkit have changed, or an output is gone. Inputs and outputs are lines.
: "${mode?}" "${activation?}" "${folder?}" "${stamp?}" "${command?}" "${identity?}" "${clean?}"
: "${input_lines?}" "${output_lines?}"
mapfile -t inputs < <(printf %s "$input_lines")
mapfile -t outputs < <(printf %s "$output_lines")
. lib/git.sh
[ -e "$activation" ] || { echo "error: call the project's activation() before its builds"; exit 1; }
# shellcheck source=/dev/null
DLBOX_NO_SECRETS=1 . "$activation"
cd "$folder" || exit
tools=$({ echo "$CUDA_HOME $CUDAARCHS $CUDAHOSTCXX"; nvcc --version; "$CUDAHOSTCXX" --version; } 2>&1 | sha256sum)
state() { echo "$tools"; echo "$identity $(digest "$activation" "${inputs[@]}")"; }
made() { for output in "${outputs[@]}"; do [ -e "$output" ] || { echo "error: it did not make $output"; exit 1; }; done; }
if [ "$mode" = check ]; then made; [ "$(state)" = "$(cat "$stamp")" ]; exit; fi

# A command may hold a secret, so it is not given as an argument.
run_in_bash() { nice bash -ec 'eval "$(cat)" </dev/null' <<<"$1"; }
# make cannot see that the toolkit has changed. The old one's line stays until a build has succeeded.
if [ -e "$stamp" ]; then
    if [ "$(head -n 1 "$stamp")" != "$tools" ]; then
        if [ -n "$clean" ]; then run_in_bash "$clean"; else export MAKEFLAGS=B; fi
    fi
    sed -i 2d "$stamp"
fi
run_in_bash "$command"
made
mkdir -p "${stamp%/*}"
state >"$stamp"
