#!/bin/sh
# Who has a GPU or dpkg's lock open, from /proc: NVML is down whenever the libraries and the module disagree.
# Prints a PID, its kind and its cards' numbers. The kinds are "dpkg", "job", and "program" for one that only draws.
holders() {
    find /proc/[0-9]*/fd -maxdepth 1 \( -lname '/dev/nvidia[0-9]*' -o -lname '/dev/nvidia-uvm' \
        -o -lname '/dev/nvidia-uvm *' -o -lname '/var/lib/dpkg/lock*' \) -printf '%h %l\n' 2>/dev/null | {
        last='' files=''
        while read -r folder file _; do
            if [ "$folder" != "$last" ]; then describe_holder "$last" "$files"; last=$folder files=''; fi
            files="$files $file"
        done
        describe_holder "$last" "$files"
    }
}

# Every CUDA program holds /dev/nvidia-uvm, and is a job whatever it is called, unless it is one of the system's
# own monitors. A program that holds only a card is a job too, unless it is known to draw.
describe_holder() {
    process=${1%/fd}
    [ -n "$1" ] && read -r name <"$process/comm" || return 0
    case $2 in */dpkg/*) echo "${process#/proc/} dpkg" ;; esac
    case $2 in *nvidia*) ;; *) return 0 ;; esac
    case $2 in *uvm*) use=computes ;; *) use=draws ;; esac
    case $(readlink "$process/exe") in
        /usr/bin/* | /usr/sbin/* | /usr/lib* | /usr/share/* | /snap/*) origin=system ;;
        *) origin=other ;;
    esac
    case $origin-$use-$name in
        *-draws-nvidia-persiste* | *-draws-nvidia-powerd | *-draws-nvidia-smi | *-draws-nvidia-settings) return 0 ;;
        system-*-nvidia-persiste* | system-*-nvidia-powerd | system-*-nvidia-smi | system-*-nvidia-settings) return 0 ;;
        system-*-nv-hosteng* | system-*-nv-fabricman* | system-*-dcgm* | system-*-nvtop | system-*-nvitop) return 0 ;;
        system-*-dlbox-trial) return 0 ;;
        *-draws-nvtop | *-draws-nvitop | *-draws-Xorg | *-draws-Xwayland | *-draws-gnome-shell) return 0 ;;
        *-draws-plasmashell | *-draws-kwin_x11 | *-draws-kwin_wayland) return 0 ;;
        system-draws-gnome* | system-draws-mutter* | system-draws-gsd* | system-draws-gdm*) return 0 ;;
        system-draws-xdg* | system-draws-kwin* | system-draws-plasma* | system-draws-sddm*) return 0 ;;
        system-draws-lightdm* | system-draws-xfwm* | system-draws-cinnamon*) return 0 ;;
        *-draws-firefox | *-draws-firefox-* | *-draws-chrome | *-draws-chromium* | *-draws-code) kind=program ;;
        *) kind=job ;;
    esac
    cards=''
    for device in $2; do
        case $device in /dev/nvidia[0-9]*) cards="$cards,${device#/dev/nvidia}" ;; esac
    done
    echo "${process#/proc/} $kind $cards"
}
