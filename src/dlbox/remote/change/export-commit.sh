#!/bin/sh
# Write one commit of a repository to $FILE, without the history. The controller may run it too.
: "${ref?}" "${proxy?}" "${url?}" "${server?}" "${user?}" "${password?}"
. lib/git-login.sh
git_login "$server" "$user" "$password"
export GIT_TERMINAL_PROMPT=0 GIT_DIR="$FILE.git"
[ -z "$proxy" ] || export http_proxy="$proxy" https_proxy="$proxy"
trap 'rm -rf "$GIT_DIR"' EXIT
rm -rf "$GIT_DIR"
git init -q --bare
git fetch -q --depth 1 -- "$url" "$ref" || git fetch -q -- "$url" "$ref"
git archive --format=tar.gz --prefix=tensorflow/ FETCH_HEAD >"$FILE"
