#!/bin/sh
# A folder for an upload.
: "${folder?}"
umask 022
mkdir -p "$folder"
