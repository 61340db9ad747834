#!/bin/sh
# The first error in the build's log, and Bazel's own.
grep -am 1 -E '(^|: )(fatal )?error( |:)|Killed|No space left|nvcc fatal|^[A-Za-z]*Error' "$DL_BUILD_LOG"
grep -am 1 '^ERROR' "$DL_BUILD_LOG" || tail -n 3 "$DL_BUILD_LOG"
