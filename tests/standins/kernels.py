"""Kernel packages, and the DKMS that builds modules for them."""

from standins.build import Deb, module

# It "compiles" by copying a ready module, for each kernel that has headers. It fails if /etc/dkms-fails exists,
# for the sources listed in /etc/dkms-refuses, for a line "SOURCE KERNEL" there, and if `cc` is not the gcc that
# the kernel's config names.
DKMS = """#!/bin/sh
if [ -e /etc/dkms-fails ]; then echo 'nv.c:1:1: error: this kernel is too new' >&2; exit 1; fi
for headers in /lib/modules/*/build; do
    for source in /usr/src/nvidia-*/*.ko; do
        kernel=${headers%/build}
        if grep -qsxF -e "${source%/*}" -e "${source%/*} ${kernel##*/}" /etc/dkms-refuses; then
            echo 'nv.c:2:2: error: no such function' >&2; exit 1
        fi
        if [ -e "$headers/Makefile" ] && [ -e "$source" ]; then
            gcc=$(sed -n 's/^CONFIG_GCC_VERSION=\\(..\\).*/\\1/p' "/boot/config-${kernel##*/}")
            if [ -n "$gcc" ] && ! cc --version | grep -qw "$gcc"; then echo 'cc: error: no such option' >&2; exit 1; fi
            mkdir -p "$kernel/updates/dkms"; cp "$source" "$kernel/updates/dkms/"; depmod "${kernel##*/}"
        fi
    done
done
"""
DEPMOD = 'for kernel in /lib/modules/*/; do [ ! -e "$kernel/modules.order" ] || depmod "$(basename "$kernel")"; done'
_UPDATE_GRUB = "[ ! -e /boot/grub/grub.cfg ] || update-grub"


def image(release, version, depends=""):
    files = {
        f"/boot/vmlinuz-{release}": "kernel",
        f"/boot/config-{release}": "CONFIG_BLK_DEV_INITRD=y\nCONFIG_RD_ZSTD=y\nCONFIG_RD_GZIP=y\n",
        **{f"/usr/lib/modules/{release}/modules.{name}": "" for name in ("order", "builtin", "builtin.modinfo")},
    }
    return Deb(
        f"linux-image-{release}",
        version,
        files,
        depends,
        postinst=f"depmod {release}; update-initramfs -c -k {release}; {_UPDATE_GRUB}",
        postrm=f'[ "$1" != remove ] || rm -f /boot/initrd.img-{release} /lib/modules/{release}/modules.*\n'
        + _UPDATE_GRUB,
    )


def headers(release, version):
    files = {f"/usr/lib/modules/{release}/build/Makefile": ""}
    return Deb(f"linux-headers-{release}", version, files, postinst="if command -v dkms; then dkms autoinstall; fi")


def debian_kernel(release, flavour, version):
    return [
        image(release, version),
        headers(release, version),
        Deb(f"linux-image-{flavour}", version, depends=f"linux-image-{release} (= {version})"),
        Deb(f"linux-headers-{flavour}", version, depends=f"linux-headers-{release} (= {version})"),
    ]


def dkms_module(name, version, build, flavour, file="nvidia.ko", **fields):
    return Deb(
        name,
        build,
        {f"/usr/src/nvidia-{version}/{file}": module(version, flavour)},
        postinst="dkms autoinstall",
        prerm=f"rm -f /lib/modules/*/updates/dkms/{file}; {DEPMOD}",
        provides="nvidia-dkms-kernel",
        conflicts="nvidia-dkms-kernel",
        **{"depends": "dkms", **fields},
    )
