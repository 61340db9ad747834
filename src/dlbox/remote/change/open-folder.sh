#!/bin/sh
# A folder in which every user may make files, and remove only their own.
make_folder "$1"
chmod 1777 "$1"
