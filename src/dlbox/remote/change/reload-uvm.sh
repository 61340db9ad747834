#!/bin/sh
# The kernel refuses to unload a module that anything is using.
rmmod nvidia_uvm
modprobe nvidia_uvm
dmesg | grep -c 'PM: suspend exit' >"$DL_UVM_RELOADED"
