#!/bin/sh
# Build a new venv and prove it, unless that was done already. Nothing uses it yet, so this may run in the background.
label=$1 staged=$DL_VENVS/.staged-$2 python=$3 index=$4 proof=$5
shift 5
. lib/uv.sh
make_folder "$DL_VENVS"
private_lock "$DL_CACHE/venvs.lock"
exec 7>>"$DL_CACHE/venvs.lock"
flock 7
[ ! -x "$staged/bin/python" ] || exit 0
for marker in "$DL_VENVS"/*/.unfinished; do [ ! -e "$marker" ] || rm -rf "${marker%/*}"; done
venv=$(mktemp -d "$DL_VENVS/$label-XXXX")
chmod 755 "$venv"
touch "$venv/.unfinished"
trap '[ ! -e "$venv/.unfinished" ] || rm -rf "$venv"' EXIT
make_venv "$venv" "$python"
[ -z "$index" ] || export UV_INDEX="$index"
"$uv" pip install --compile-bytecode --python "$venv/bin/python" -- "$@" pip
# On the CPU: the GPU may be busy, or waiting for a reboot.
CUDA_VISIBLE_DEVICES='' "$venv/bin/python" -c "$proof"
ln -sfT "$venv" "$staged"
rm "$venv/.unfinished"
