#!/bin/sh
# The tag and the branch of that name in a git repository, each with its commit. The controller may run it too.
: "${ref?}" "${proxy?}" "${url?}" "${server?}" "${user?}" "${password?}"
. lib/git-login.sh
git_login "$server" "$user" "$password"
[ -z "$proxy" ] || export http_proxy="$proxy" https_proxy="$proxy"
export GIT_TERMINAL_PROMPT=0 GIT_SSH_COMMAND="${GIT_SSH_COMMAND:-ssh -o BatchMode=yes}"
timeout 50 git ls-remote -- "$url" "$ref" || exit
