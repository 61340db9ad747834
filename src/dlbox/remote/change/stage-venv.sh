#!/bin/sh
# Build a new venv and prove it, unless that was done already. An old one that was made from the same inputs, and
# still holds what they ask for, is taken instead. Nothing uses it yet, so this may run in the background.
# The other arguments are its requirements.
: "${label?}" "${inputs?}" "${python?}" "${index?}" "${proof?}"
staged=$DL_VENVS/.staged-$inputs
. lib/guard-venv.sh
. lib/uv.sh
make_folder "$DL_VENVS"
private_lock "$DL_CACHE/venvs.lock"
exec 7>>"$DL_CACHE/venvs.lock"
flock 7
[ ! -x "$staged/bin/python" ] || exit 0
rm -f "$DL_VENVS/.reused-$inputs"
for marker in "$DL_VENVS"/*/.unfinished; do [ ! -e "$marker" ] || rm -rf "${marker%/*}"; done
[ -z "$index" ] || export UV_INDEX="$index"
# On the CPU: the GPU may be busy, or waiting for a reboot.
prove() { CUDA_VISIBLE_DEVICES='' "$1/bin/python" -c "$proof"; }
for old in "$DL_VENVS/$label"-*; do
    if [ ! -x "$old/bin/python" ] || [ "$old" -ef "$DL_HOME/${label%%-*}" ]; then continue; fi
    # One of an earlier dlbox has no note of its inputs. Only PyTorch's builds differ in more than their requirements.
    case $(cat "$old/.inputs" 2>/dev/null || echo "${label%%-*}") in "$inputs" | tensorflow) ;; *) continue ;; esac
    if "$uv" pip install --dry-run --offline --python "$old/bin/python" -- "$@" 2>&1 | grep -q 'Would make no changes' &&
        prove "$old"; then
        ln -sfT "$old" "$DL_VENVS/.reused-$inputs"
        exit 0
    fi
done
venv=$(mktemp -d "$DL_VENVS/$label-XXXX")
chmod 755 "$venv"
touch "$venv/.unfinished"
trap '[ ! -e "$venv/.unfinished" ] || rm -rf "$venv"' EXIT
make_venv "$venv" "$python"
"$uv" pip install --compile-bytecode --python "$venv/bin/python" -- "$@" pip
prove "$venv"
write() { cat >"$1"; }
guard "$venv" "$index"
echo "$inputs" >"$venv/.inputs"
ln -sfT "$venv" "$staged"
rm "$venv/.unfinished"
