#!/bin/sh
# Set a link.
: "${path?}" "${target?}"
point "$path" "$target"
