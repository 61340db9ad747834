#!/bin/sh
# The kernel refuses to unload a module that anything is using.
. lib/sleeps.sh
rmmod nvidia_uvm
modprobe nvidia_uvm
sleeps >"$DL_UVM_RELOADED"
