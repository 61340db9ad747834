#!/bin/sh
# A file's SHA-256.
: "${path?}"
must sha256sum "$path"
