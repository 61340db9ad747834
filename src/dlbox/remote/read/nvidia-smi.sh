#!/bin/sh
# What nvidia-smi says, when it works.
. lib/bounded.sh
command -v nvidia-smi >/dev/null && bounded 30 nvidia-smi -q -x
