#!/bin/sh
# The interpreters, and what each framework's venv holds. A venv is imported only if it has changed since it was put
# in place, and then once for each change.
. lib/memo.sh
import_error() {
    said=$(CUDA_VISIBLE_DEVICES='' timeout 15 "$PWD/bin/python" -IBc "import $name" 2>&1)
    case $? in 0) echo imports ;; 124) return 1 ;; *) printf 'import-error\t%s\n' "$(echo "$said" | tail -n 1)" ;; esac
}
for python in /usr/local/bin/python3.* /usr/bin/python3.*; do
    [ -x "$python" ] && printf 'python\t%s\n' "$python"
    [ "$python" -ef /usr/bin/python3 ] && printf 'default\t%s\n' "$python"
done
for name in tensorflow torch jax; do
    cd -P "$DL_HOME/$name" || continue
    printf 'venv\t%s\t%s\t%s\n' $name "$PWD" "$(realpath -e bin/python)"
    set -- lib/python3*/site-packages/"$name"/__init__.py*
    [ -e "$1" ] || echo hollow
    printf 'package\t%s\n' lib/python3*/site-packages/*.dist-info
    changed=$(find lib \( -name __pycache__ -o -name include \) -prune -o -newer "$DL_HOME/$name" -printf '%T@ %p\n')
    [ -z "$changed" ] || memo import_error "$(echo "$changed" | sort -n | tail -n 1 | cut -d ' ' -f 2-)"
    set -- lib/python3*/site-packages/"$name"-*.dist-info/direct_url.json
    [ ! -e "$1" ] || grep -ho "$DL_WHEELS/[^/]*" "$1"
done
