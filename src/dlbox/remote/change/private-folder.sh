#!/bin/sh
# Make a folder for an upload, which only whoever logged in may enter.
: "${folder?}"
umask 022
mkdir -p "${folder%/*}"
install -d -m 700 -o "${SUDO_USER:-root}" "$folder"
