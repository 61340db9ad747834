#!/bin/bash
# Packages in the project's environment, given as the lines of a requirements file, since some may hold a password.
: "${mode?}" "${root?}" "${env?}" "${lines?}" "${logins?}"
. lib/git-login.sh
while read -r server && read -r user && IFS= read -r password; do git_login "$server" "$user" "$password"; done <<<"$logins"
if [ -d "$root" ]; then cd "$root" || exit; fi
if [ "$mode" = check ]; then set -- --is-done; fi
dlbox_venv add "$@" -r /dev/stdin "$env" <<<"$lines"
