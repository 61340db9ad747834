#!/bin/sh
# The user who builds, and their folders.
: "${cache?}"
id "$DL_BUILD_USER" || useradd --system --user-group --home-dir "$DL_BUILD" --shell /usr/sbin/nologin "$DL_BUILD_USER"
mkdir -p "$DL_BUILD" "$DL_WHEELS"
chown "$DL_BUILD_USER": "$DL_BUILD/"
[ -z "$cache" ] || [ -e "$cache" ] || install -d -o "$DL_BUILD_USER" -g "$DL_BUILD_USER" "$cache"
