#!/bin/sh
# Make a folder in which every user may make files, and remove only their own.
: "${folder?}"
make_folder "$folder"
chmod 1777 "$folder"
