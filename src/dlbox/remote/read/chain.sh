#!/bin/sh
# What CUDA needs below its libraries: modprobe's rules, nvidia_uvm, DKMS and Fabric Manager.
# A file hides any of its name in a later folder.
seen=' '
set --
for file in /etc/modprobe.d/*.conf /run/modprobe.d/*.conf /usr/local/lib/modprobe.d/*.conf /lib/modprobe.d/*.conf; do
    case $seen in *" ${file##*/} "*) continue ;; esac
    seen="$seen${file##*/} "
    set -- "$@" "$file"
done
grep -saHE '^\s*((blacklist|install|options|alias)\s+nvidia|GRUB_CMDLINE_LINUX\w*=.*nvidia)' "$@" /etc/default/grub \
    /etc/default/grub.d/*.cfg
read -r value </proc/cmdline && case $value in *nvidia*) printf '/proc/cmdline:%s\n' "$value" ;; esac

. lib/module.sh
if [ ! -e /sys/module/nvidia ] && [ ! -e /sys/simulated ] && folder=/lib/modules/$(uname -r); then
    module=$folder/$(module_path "$folder/modules.dep") booted=$(awk '/^btime/ { print $2 }' /proc/stat)
    [ ! -f "$module" ] || [ "$(stat -Lc %Z "$module")" -ge "$booted" ] || echo predates-boot
fi
[ ! -e /dev/nvidiactl ] || echo control-device
[ ! -e /sys/module/nvidia_uvm ] || echo uvm-loaded
[ ! -e /dev/nvidia-uvm ] || echo uvm-device
read -r value </sys/module/nvidia_uvm/parameters/uvm_disable_hmm && [ "$value" = N ] && echo hmm
read -r value <"$DL_UVM_RELOADED" && [ "$value" = "$(dmesg | grep -c 'PM: suspend exit')" ] && echo uvm-reloaded

for folder in /var/lib/dkms/*/*; do
    if [ ! -d "$folder" ] || [ -L "$folder" ]; then continue; fi
    if [ -L "$folder/source" ] && [ ! -e "$folder/source/dkms.conf" ]; then printf 'dangling\t%s\n' "$folder"; fi
    # DKMS clears this folder after a build that succeeds.
    log=$folder/build/make.log
    [ ! -e "$log" ] || printf 'make-log\t%s\t%s\n' "$log" "$(grep -aim 1 -E '(^| )error[: ]' "$log")"
done
if [ -e /usr/bin/nv-fabricmanager ]; then
    for question in is-active is-enabled; do
        printf 'fabric\t%s\n' "$(timeout 5 systemctl $question nvidia-fabricmanager)"
    done
fi
