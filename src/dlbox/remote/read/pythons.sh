#!/bin/sh
# The interpreters, and what each framework's venv holds.
for python in /usr/local/bin/python3.* /usr/bin/python3.*; do [ -x "$python" ] && printf 'python\t%s\n' "$python"; done
for name in tensorflow torch; do
    cd -P "$DL_HOME/$name" || continue
    printf 'venv\t%s\t%s\t%s\n' $name "$PWD" "$(realpath -e bin/python)"
    set -- lib/python3*/site-packages/"$name"/__init__.py*
    [ -e "$1" ] || echo hollow
    printf 'package\t%s\n' lib/python3*/site-packages/*.dist-info
    set -- lib/python3*/site-packages/"$name"-*.dist-info/direct_url.json
    [ ! -e "$1" ] || grep -ho "$DL_WHEELS/[^/]*" "$1"
done
