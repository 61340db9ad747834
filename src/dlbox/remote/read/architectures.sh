#!/bin/sh
# The architectures that dpkg takes.
[ ! -e /var/lib/dpkg/arch ] || cat /var/lib/dpkg/arch
