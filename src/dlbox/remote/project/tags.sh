#!/bin/bash
# The tags of a repository.
: "${url?}" "${server?}" "${user?}" "${password?}"
. lib/git.sh
git_login "$server" "$user" "$password"
git ls-remote --tags -- "$url"
