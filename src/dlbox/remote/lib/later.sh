#!/bin/sh
# `later REASON` ends a change that would do harm just now. The controller then defers the host, and does not fail it.
later() { echo "later: $1"; exit 75; }
# `changed WHAT` ends a change whose grounds are no longer as they were read. The controller reads the host again.
changed() { echo "changed: $1"; exit 76; }
