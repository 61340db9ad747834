#!/bin/sh
# `memo FUNCTION FILE` keeps the answer of a slow function about a file, in memory, until that file changes.
memo() {
    memo_file=$DL_MEMO/$1-$(must stat -Lc %d-%i-%s-%.9Y-%.9Z "$2") || return
    if [ -e "$memo_file" ]; then
        while IFS= read -r memo_text; do printf '%s\n' "$memo_text"; done <"$memo_file"
        return
    fi
    memo_text=$("$1" "$2") || return
    printf '%s\n' "$memo_text"
    [ -z "${may_remember:-}" ] || (
        umask 077
        mkdir -p "$DL_MEMO" && printf '%s\n' "$memo_text" >"$memo_file.$$" && mv "$memo_file.$$" "$memo_file"
    ) || true
}
