#!/bin/sh
# Set a link.
point "$1" "$2"
