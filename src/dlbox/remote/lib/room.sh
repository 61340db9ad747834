#!/bin/sh
# The KiB that are free on the disk where a folder is, or would be.
free_kib() {
    folder=$1
    while [ ! -d "$folder" ]; do folder=$(dirname "$folder"); done
    must df -k --output=avail "$folder/" | { read -r _; read -r kib; echo "$kib"; }
}
