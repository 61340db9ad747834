#!/bin/bash
# Packages in the project's environment.
mode=$1 root=$2 env=$3 index=$4 uv=$DL_CACHE/uv-${UV_PINNED% *}
shift 4
if [ -d "$root" ]; then cd "$root" || exit; fi
[ -z "$index" ] || export UV_INDEX="$index"
if [ "$mode" = apply ]; then "$uv" pip install -p "$env/bin/python" "$@"; exit; fi
"$uv" pip install -p "$env/bin/python" --dry-run --offline --no-cache "$@" 2>&1 | grep -q 'Would make no changes'
