#!/bin/bash
# Questions about a path in a project. Each prints nothing if there is nothing there.
: "${question?}" "${path?}"
. lib/git.sh
case $question in
    exists) [ ! -e "$path" ] || echo yes ;;
    file) [ ! -e "$path" ] || { stat -Lc %a "$path" && base64 -w0 "$path"; } ;;
    digest) digest "$path" ;;
esac
