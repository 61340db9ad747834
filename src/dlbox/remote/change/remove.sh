#!/bin/sh
# Remove a link or a file of dlbox's. Anything else goes to the backups.
: "${path?}"
remove "$path"
