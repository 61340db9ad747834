#!/bin/sh
# What nvidia-smi says, when it works.
command -v nvidia-smi >/dev/null && timeout -k 2 30 nvidia-smi -q -x
