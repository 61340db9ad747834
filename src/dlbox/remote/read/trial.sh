#!/bin/sh
# Start CUDA as an ordinary user: whoever logged in, or else the host's first person. If that fails, the files of the
# driver's packages are checked too, which takes a few seconds.
program=$1
. lib/bounded.sh
if [ -e /sys/simulated ] || [ ! -x /usr/bin/python3 ]; then exit; fi
[ -e /sys/module/nvidia ] || [ -e /proc/driver/nvidia/version ] || command -v nvidia-smi >/dev/null || exit
user=${SUDO_USER:-root}
[ "$user" != root ] ||
    user=$(awk -F : '$3 >= 1000 && $3 < 60000 && $7 !~ /nologin|false/ { print $1; exit }' /etc/passwd)
user=${user:-nobody}
set -- env -i ${LD_LIBRARY_PATH:+"LD_LIBRARY_PATH=$LD_LIBRARY_PATH"} /usr/bin/python3 -ISBc "$program"
cd / || exit
if [ "$(id -u)" = 0 ]; then
    set -- setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups "$@"
else
    user=$(id -nu)
fi
said=$(bounded 20 "$@")
printf 'user\t%s\n%s\n' "$user" "$said"
case $said in *cards*) exit ;; esac
cd /var/lib/dpkg/info || exit
for list in libnvidia-compute*.list libnvidia-gpucomp*.list libcuda1*.list nvidia-firmware*.list firmware-nvidia*.list; do
    [ -e "$list" ] || continue
    timeout 5 dpkg --verify "${list%.list}" | sed -nE "s#^..5\S* +(/usr/lib|/lib)#changed\t${list%.list}\t\1#p"
done
