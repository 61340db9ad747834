#!/bin/sh
# The processor and the memory.
printf 'cores: '; must nproc; must grep -hm 4 -e ^flags -e ^model -e ^microcode -e ^Mem /proc/cpuinfo /proc/meminfo
