#!/bin/sh
# What the driver has logged about faults.
dmesg | grep -aE -m 5000 'NVRM.*(Xid|fallen off)'
