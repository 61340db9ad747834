#!/bin/sh
# Encrypted data has no signature, so a blank disk must also start with zeros.
blank() { found=$(wipefs -i -O TYPE "$1") && [ -z "$found" ] && cmp -s -n 4194304 "$1" /dev/zero; }
