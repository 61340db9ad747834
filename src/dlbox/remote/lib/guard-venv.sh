#!/bin/sh
# `guard VENV INDEX`: users' environments stand on a shared venv, so pip may add to it, but not replace the builds that
# suit the cards. The caller has a function `write FILE MODE`, which takes the content on standard input.
guard() {
    if [ -e "$1/pip.conf" ]; then
        "$1/bin/python" -c 'import configparser, sys
settings = configparser.RawConfigParser()
settings.read(sys.argv[1] + "/pip.conf")
settings.read_dict({"install": {"constraint": sys.argv[1] + "/constraints.txt"}})
settings.write(sys.stdout)' "$1" >"$1/pip.conf~"
    else
        printf '[install]\nconstraint = %s\n' "$1/constraints.txt" >"$1/pip.conf~"
        case $2 in '' | *@*) ;; *) echo "find-links = $2/torchvision/ $2/torchaudio/" >>"$1/pip.conf~" ;; esac
    fi
    write "$1/pip.conf" "$(stat -c %a "$1/pip.conf" 2>/dev/null || echo 644)" <"$1/pip.conf~"
    rm "$1/pip.conf~"
    printf '%s\n' "$1"/lib/python3*/site-packages/*.dist-info | sed -E 's#.*/(.*)-(.*)[.]dist-info$#\1==\2#; s/_/-/g' |
        { grep -iE '^(torch|triton|tensorflow|jax|jaxlib|jax-cuda\S*|nvidia-cudnn-cu\S*)==' || true; } | write "$1/constraints.txt" 644
}
