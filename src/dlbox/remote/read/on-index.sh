#!/bin/sh
# Whether the package index still has these versions. It prints uv's complaint, if any, and
# fails if the index cannot be asked.
: "${python?}" "${index?}"
uv=$DL_CACHE/uv-${UV_PINNED% *}
. lib/scratch.sh
[ -x "$uv" ] || { echo 'the host has no uv to ask with.'; exit 1; }
[ -z "$index" ] || export UV_INDEX="$index"
printf '%s\n' "$@" | timeout 120 "$uv" pip compile --no-deps --no-cache -q --python "$python" -o "$scratch/tmp/pins" - 2>&1 ||
    [ $? = 1 ]
