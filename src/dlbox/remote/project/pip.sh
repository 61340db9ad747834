#!/bin/bash
# Packages in the project's environment. Each line of $unfit is a pattern of NAME==VERSION, a tab, and why it cannot run.
: "${mode?}" "${root?}" "${env?}" "${index?}" "${private?}" "${unfit?}" "${logins?}"
. lib/git-login.sh
while read -r server && read -r user && IFS= read -r password; do git_login "$server" "$user" "$password"; done <<<"$logins"
uv=$DL_CACHE/uv-${UV_PINNED% *}
# Requirements with a password in them go through a pipe.
[ -z "$private" ] || set -- --requirements=- "$@"
exec <<<"$private"
if [ -d "$root" ]; then cd "$root" || exit; fi
[ -z "$index" ] || export UV_INDEX="$index"
if [ "$mode" = apply ]; then
    if [ -n "$unfit" ]; then
        coming=$("$uv" pip install -p "$env/bin/python" --dry-run "$@" 2>&1 <<<"$private" | sed -n 's/^ + //p')
        # A wheel that is given by its file or URL has its version in its name. One that someone built is left alone.
        coming=$(sed -E '/-[0-9.]+-cp[^/]*-linux_x86_64[.]whl/d; s/%2[Bb]/+/g; s/ [(]from .*//
            s#^(\S+) @ .*/[^/-]+-([^/-]+)-[^/]*[.]whl.*#\1==\2#' <<<"$coming")
        # Without that extra, TensorFlow may well be meant for the CPU.
        if grep -qisE '^[^#]*tensorflow *\[and.cuda' -- "${@#--requirements=}"; then
            coming+=$'\n'$(sed -n 's/^tensorflow==/tensorflow[and-cuda]==/p' <<<"$coming")
        fi
        while IFS=$'\t' read -r pattern why; do
            if found=$(grep -xE "$pattern" <<<"$coming"); then echo "error: it would install $found. $why"; exit 1; fi
        done <<<"$unfit"
    fi
    "$uv" pip install -p "$env/bin/python" "$@"
    exit
fi
"$uv" pip install -p "$env/bin/python" --dry-run --offline --no-cache "$@" 2>&1 | grep -q 'Would make no changes'
