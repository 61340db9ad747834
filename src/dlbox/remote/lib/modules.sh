#!/bin/sh
# Unload the driver's modules, and load them again. What was stopped is noted, since two scripts share the work.
unload_driver() {
    [ ! -d /run/systemd/system ] || for service in nvidia-dcgm dcgm nvidia-fabricmanager nvidia-powerd nvidia-persistenced; do
        systemctl is-active -q $service || continue
        echo "service $service" >>"$DL_PAUSED"
        systemctl stop $service || return
    done
    for module in nvidia_peermem nvidia_drm nvidia_modeset nvidia_uvm nvidia; do
        [ -e /sys/module/$module ] || continue
        echo "module $module" >>"$DL_PAUSED"
        rmmod $module || return
    done
}
load_driver() {
    modprobe nvidia || return
    [ -e "$DL_PAUSED" ] || return 0
    # A new driver may lack one of the other modules or services. Whatever matters shows when CUDA is tried.
    tac "$DL_PAUSED" | sort -sk 1,1 | while read -r kind name; do
        if [ "$kind" = module ]; then modprobe "$(echo "$name" | tr _ -)" || true; else systemctl start "$name" || true; fi
    done
}
resume_driver() { load_driver; rm -f "$DL_PAUSED"; }
