#!/bin/sh
# Sets $triplet, and $libraries to the folder of the system's own libraries.
triplet=x86_64-linux-gnu
[ -e /lib64/ld-linux-x86-64.so.2 ] || triplet=aarch64-linux-gnu
libraries=/usr/lib/$triplet
[ -d "$libraries" ] || libraries=/usr/lib64
