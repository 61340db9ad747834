#!/bin/sh
# The interpreters, and what each framework's venv holds. A venv is imported only if it has changed since it was put
# in place, and then once for each change.
: "${frameworks?}"
. lib/memo.sh
import_error() {
    said=$(CUDA_VISIBLE_DEVICES='' timeout 30 "$PWD/bin/python" -IBc "import $name" 2>&1)
    case $? in 0) echo imports ;; 124) return 1 ;; *) printf 'import-error\t%s\n' "$(echo "$said" | tail -n 1)" ;; esac
}
for python in /usr/local/bin/python3.* /usr/bin/python3.*; do
    [ -x "$python" ] && printf 'python\t%s\n' "$python"
    [ "$python" -ef /usr/bin/python3 ] && printf 'default\t%s\n' "$python"
done
for name in ${frameworks}; do
    [ -d "$DL_HOME/$name" ] || continue
    must cd -P "$DL_HOME/$name" || exit
    # It keeps its usual name where /opt has been moved and linked back.
    venv=$DL_VENVS/${PWD##*/} interpreter=''
    [ "$venv" -ef "$PWD" ] || venv=$PWD
    [ ! -e bin/python ] || interpreter=$(must realpath bin/python)
    printf 'venv\t%s\t%s\t%s\n' "$name" "$venv" "$interpreter"
    set -- lib/python3*/site-packages/"$name"/__init__.py*
    [ -e "$1" ] || echo hollow
    printf 'package\t%s\n' lib/python3*/site-packages/*.dist-info
    [ -e constraints.txt ] || echo unguarded
    [ ! -e .not-carried ] || while read -r package; do printf 'not-carried\t%s\n' "$package"; done <.not-carried || exit
    [ -d lib ] || continue
    changed=$(must find lib -ignore_readdir_race \( -name __pycache__ -o -name include \) -prune -o -newer "$DL_HOME/$name" -printf '%T@ %p\n')
    [ -z "$changed" ] || memo import_error "$(echo "$changed" | sort -n | tail -n 1 | cut -d ' ' -f 2-)" ||
        echo import-timed-out
    set -- lib/python3*/site-packages/"$name"-*.dist-info/direct_url.json
    [ ! -e "$1" ] || search -ho "$DL_WHEELS/[^/]*" "$1"
done
