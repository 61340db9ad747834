#!/bin/sh
# Admit the kernels in apt's present lists that have a module for the driver.
. lib/admit-kernels.sh
follow_lists
