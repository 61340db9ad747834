#!/bin/bash
# Packages in the project's environment.
mode=$1 root=$2 env=$3 index=$4 private=$5 uv=$DL_CACHE/uv-${UV_PINNED% *}
shift 5
# Requirements with a password in them go through a pipe.
[ -z "$private" ] || set -- --requirements=- "$@"
exec <<<"$private"
if [ -d "$root" ]; then cd "$root" || exit; fi
[ -z "$index" ] || export UV_INDEX="$index"
if [ "$mode" = apply ]; then "$uv" pip install -p "$env/bin/python" "$@"; exit; fi
"$uv" pip install -p "$env/bin/python" --dry-run --offline --no-cache "$@" 2>&1 | grep -q 'Would make no changes'
