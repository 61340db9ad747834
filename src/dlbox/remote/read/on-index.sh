#!/bin/sh
# Whether the package index still has these versions. It prints uv's complaint, or "unknown" with no uv to ask.
python=$1 index=$2 uv=$DL_CACHE/uv-${UV_PINNED% *}
shift 2
. lib/scratch.sh
[ -x "$uv" ] || { echo unknown; exit; }
[ -z "$index" ] || export UV_INDEX="$index"
printf '%s\n' "$@" | timeout 120 "$uv" pip compile --no-deps --no-cache -q --python "$python" -o "$scratch/tmp/pins" - 2>&1
