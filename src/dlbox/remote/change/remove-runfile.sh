#!/bin/sh
# Uninstall a driver that came from NVIDIA's runfile.
nvidia-uninstall --silent
