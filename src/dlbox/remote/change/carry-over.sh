#!/bin/sh
# Install in a staged venv what people had added to the one before it. Each argument is NAME==VERSION, NAME @ URL, or
# folder:NAME for one that came from a folder. If one cannot be had, the old venv stays in use, unless `old_is_dead`.
: "${inputs?}" "${index?}" "${proof?}" "${old?}" "${old_is_dead?}"
. lib/uv.sh
venv=$(readlink "$DL_VENVS/.staged-$inputs" || readlink "$DL_VENVS/.reused-$inputs")
[ -z "$index" ] || export UV_INDEX="$index"
# Whatever it has stays as it is: its framework needs that, and so may environments that stand on it.
install_one() {
    "$uv" pip list --format freeze --python "$venv/bin/python" >"$venv/.present"
    printf '%s\n' "$@" | "$uv" pip install --compile-bytecode --python "$venv/bin/python" -c "$venv/.present" -r -
}
has() { "$uv" pip show -q --python "$venv/bin/python" "$1" >/dev/null 2>&1; }
lost=''
case " $* " in *' folder:'*) false ;; *) install_one "$@" ;; esac || for package; do
    name=${package#folder:} name=${name%%[ =]*}
    has "$name" || case $package in
        folder:*) false ;;
        *' @ '*) install_one "$package" ;;
        *) install_one "$package" || install_one "$name" ;;
    esac || lost="$lost $name"
done
rm -f "$venv/.present" "$venv/.not-carried"
CUDA_VISIBLE_DEVICES='' "$venv/bin/python" -c "$proof"
if [ -n "$lost" ] && [ -z "$old_is_dead" ]; then
    echo "error: people added$lost to $old, and the new venv cannot have that. The old one stays in use."
    echo "If nobody needs it: sudo $old/bin/python -m pip uninstall$lost"
    exit 1
fi
# shellcheck disable=SC2086 # a list of words
[ -z "$lost" ] || printf '%s\n' $lost >"$venv/.not-carried"
