#!/bin/sh
# The last lines of the change log.
[ ! -e "$DL_LOGS/changes.jsonl" ] || must tail -n 40 "$DL_LOGS/changes.jsonl"
