#!/bin/sh
# Fail unless a kernel has the driver's module of this version, after having DKMS build it if need be. A package can
# install without having built anything.
: "${kernel?}" "${version?}"
built() { find "/lib/modules/$kernel/" -name 'nvidia*.ko*' -exec modinfo -F version {} + | grep -qxF "$version"; }
built || ! command -v dkms || dkms autoinstall -k "$kernel" || true
built || { echo "error: driver $version has no module for kernel $kernel"; exit 1; }
depmod "$kernel"
ldconfig
