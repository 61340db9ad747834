#!/bin/sh
# Bring the admitted kernels and the next boot into line with what is installed.
. lib/admit-kernels.sh
follow_packages
