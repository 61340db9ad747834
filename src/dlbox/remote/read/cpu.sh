#!/bin/sh
# The cores, their flags and the memory.
printf 'cores: '; nproc; grep -hm 3 -e ^flags -e ^Mem /proc/cpuinfo /proc/meminfo
