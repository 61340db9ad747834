#!/bin/sh
# The last lines of the change log.
tail -n 40 "$DL_LOGS/changes.jsonl"
