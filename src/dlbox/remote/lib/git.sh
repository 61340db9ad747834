#!/bin/bash
# git that never prompts, and takes no lock merely to look.
export GIT_TERMINAL_PROMPT=0 GIT_OPTIONAL_LOCKS=0 GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-ssh -o BatchMode=yes}"
. lib/git-login.sh

# Of a folder that git tracks, only the tracked files count, so what a build leaves there is no input.
digest() {
    for input; do
        echo "$input"
        if [ -f "$input" ]; then
            sha256sum <"$input"
        elif [ -n "$(git -C "$input" ls-files 2>/dev/null | head -n 1)" ]; then
            git -C "$input" ls-files -s --recurse-submodules
            git -C "$input" diff --binary --submodule=diff -- .
        elif [ -d "$input" ]; then
            find -H "$input" -type f -printf '%P %s %T@\n' | sort
        fi
    done | sha256sum | cut -c -64
}
