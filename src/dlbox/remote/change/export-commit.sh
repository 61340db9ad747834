#!/bin/sh
# Write one commit of a repository to $FILE, without the history. The controller may run it too.
ref=$1 proxy=$2 repository=$3
. lib/git-login.sh
git_login "$4" "$5" "$6"
export GIT_TERMINAL_PROMPT=0 GIT_DIR="$FILE.git"
[ -z "$proxy" ] || export http_proxy="$proxy" https_proxy="$proxy"
trap 'rm -rf "$GIT_DIR"' EXIT
rm -rf "$GIT_DIR"
git init -q --bare
git fetch -q --depth 1 -- "$repository" "$ref" || git fetch -q -- "$repository" "$ref"
git archive --format=tar.gz --prefix=tensorflow/ FETCH_HEAD >"$FILE"
