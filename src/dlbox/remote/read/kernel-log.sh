#!/bin/sh
# What the driver has logged about faults, with each card's Xid of one number only once.
dmesg | grep -aE 'NVRM.*(Xid|fallen off)' | awk '{ key = $0; sub(/.*NVRM/, "", key); sub(/,.*/, "", key) } !seen[key]++'
