#!/bin/sh
# How often the host has slept since it booted. The kernel's log may have lost a suspend, and sysfs omits hibernation.
sleeps() {
    read -r suspends </sys/power/suspend_stats/success || suspends=0
    echo "$suspends $(dmesg | grep -cE 'PM: .*(suspend|hibernation) exit')"
}
