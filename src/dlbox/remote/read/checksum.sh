#!/bin/sh
# A file's SHA-256.
sha256sum <"$1"
