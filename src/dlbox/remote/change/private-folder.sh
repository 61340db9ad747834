#!/bin/sh
# A folder for an upload.
umask 022
mkdir -p "$1"
