#!/bin/sh
# The room under each folder that dlbox writes to.
set --; for folder in /usr /usr/local /opt /var/cache /boot; do [ -d $folder ] || folder=/; set -- "$@" $folder; done
df -k --output=avail,target "$@"
