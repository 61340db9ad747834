#!/bin/sh
# The release, its architecture, and the other architectures that dpkg takes. A DGX and a Jetson call
# themselves Ubuntu.
if command -v dpkg >/dev/null; then printf ARCH=; must dpkg --print-architecture; else printf ARCH=; must uname -m; fi
[ ! -e /var/lib/dpkg/arch ] || while read -r other; do echo "FOREIGN=$other"; done </var/lib/dpkg/arch || exit
[ ! -e /etc/os-release ] || while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; done </etc/os-release || exit
[ ! -e /etc/nv_tegra_release ] || echo JETSON=yes
search -hE '^DGX_(NAME|SWBUILD_VERSION|OTA_VERSION)=' /etc/dgx-release
[ ! -e /etc/dgx-release ] || echo DGX=yes
