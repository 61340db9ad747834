#!/bin/sh
# Load the installed driver in place of any other, and prove that it is that version and, with `trial`, starts CUDA.
: "${version?}" "${trial?}"
. lib/modules.sh
unload_driver || { load_driver; echo 'error: a program has just opened the driver, so it cannot be unloaded'; exit 1; }
load_driver || { echo "error: the module of driver $version does not load. $(dmesg | grep NVRM | tail -n 2)"; exit 1; }
loaded=$(cat /sys/module/nvidia/version)
[ "$loaded" = "$version" ] || { echo "error: a module of $loaded was loaded in place of $version"; exit 1; }
if [ -n "$trial" ]; then
    # As root, nvidia-smi makes the device files.
    timeout 60 nvidia-smi -L || true
    said=$(timeout 60 /usr/bin/python3 -ISBc "$trial" || true)
    case $said in *cards*) ;; *) echo "error: CUDA does not start with driver $version: $(echo "$said" | tr '\t\n' '  ')"; exit 1 ;; esac
fi
rm -f "$DL_PAUSED"
