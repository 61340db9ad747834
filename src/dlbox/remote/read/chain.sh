#!/bin/sh
# What CUDA needs below its libraries: modprobe's rules, nvidia_uvm, DKMS and Fabric Manager.

# As for modprobe, a file hides any other of the same name in a later folder.
seen=' '
set --
for file in /etc/modprobe.d/*.conf /run/modprobe.d/*.conf /usr/local/lib/modprobe.d/*.conf /lib/modprobe.d/*.conf; do
    case $seen in *" ${file##*/} "*) continue ;; esac
    seen="$seen${file##*/} "
    set -- "$@" "$file"
done
search -aHE '^\s*((blacklist|install|options|alias)\s+nvidia|GRUB_CMDLINE_LINUX\w*=.*nvidia)' "$@" /etc/default/grub \
    /etc/default/grub.d/*.cfg
read -r value </proc/cmdline && case $value in *nvidia*) printf '/proc/cmdline:%s\n' "$value" ;; esac

search -HE '^\s*(nouveau|nova\w*)\b' /etc/initramfs-tools/modules /etc/modules /etc/modules-load.d/*.conf

# Whether the last boot had all that the next one would have. It matters only if the driver is not running.
. lib/libraries.sh
. lib/module-path.sh
read -r loaded </sys/module/nvidia/version
if [ ! -e "$libraries/libcuda.so.$loaded" ] && [ ! -e /sys/simulated ] && release=$(must uname -r); then
    module=/lib/modules/$release/$(module_path "/lib/modules/$release/modules.dep")
    changed=$(stat -Lc %Z "$module" "/boot/initrd.img-$release" /boot/grub/grub.cfg /etc/modprobe.d /lib/modprobe.d "$@" \
        /etc/modules /etc/modules-load.d /etc/modules-load.d/* | sort -n | tail -n 1)
    [ ! -f "$module" ] || [ "${changed:?}" -ge "$(must awk '/^btime/ { print $2 }' /proc/stat)" ] || echo predates-boot
fi
[ ! -e /dev/nvidiactl ] || echo control-device
[ ! -e /sys/module/nvidia_uvm ] || echo uvm-loaded
[ ! -e /dev/nvidia-uvm ] || echo uvm-device
read -r value </sys/module/nvidia_uvm/parameters/uvm_disable_hmm && [ "$value" = N ] && echo hmm
. lib/sleeps.sh
read -r value </sys/power/suspend_stats/success && [ "$value" != 0 ] && echo slept
read -r value <"$DL_UVM_RELOADED" && [ "$value" = "$(sleeps)" ] && echo uvm-reloaded

for folder in /var/lib/dkms/*/*; do
    if [ ! -d "$folder" ] || [ -L "$folder" ] || [ "${folder##*/}" = original_module ]; then continue; fi
    [ -e "$folder/source/dkms.conf" ] || printf 'dangling\t%s\n' "$folder"
    # DKMS clears this folder after a build that succeeds. A log from before the newest kernel came explains nothing.
    log=$folder/build/make.log
    [ -e "$log" ] && [ -z "$(find /var/lib/dpkg/info -name 'linux-headers-[0-9]*.list' -newer "$log")" ] || continue
    printf 'make-log\t%s\t%s\n' "$log" "$(grep -aim 1 -E '(^| )error[: ]' "$log")"
done
if [ -e /usr/bin/nv-fabricmanager ]; then
    for question in is-active is-enabled; do
        printf 'fabric\t%s\n' "$(timeout 5 systemctl $question nvidia-fabricmanager)"
    done
    [ -e /opt/nvidia/nvlsm/sbin/nvlsm ] || echo no-nvlsm
    [ -e /sys/module/ib_umad ] || echo no-ib-umad
fi
