#!/bin/sh
# The versions of Bazel that dlbox installed.
for file in "$DL_BAZEL"/*/bazel; do [ -x "$file" ] && echo "$file"; done
