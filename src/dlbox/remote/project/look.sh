#!/bin/bash
# Questions about a project's folder.
. lib/git.sh
case $1 in
    exists) [ -e "$2" ] ;;
    file) stat -Lc %a "$2" && base64 -w0 "$2" ;;
    digest) digest "$2" ;;
    tags) git_login "$3" "$4" "$5"; git ls-remote --tags -- "$2" ;;
esac
