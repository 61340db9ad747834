"""Turn a sandbox's Debian into the stand-in systems: an Ubuntu desktop, or a server of either distribution."""

import shlex

from box import PASSWORD, os_release
from standins import boot, ubuntu

# Real packages of Debian's that a desktop has.
DESKTOP_PACKAGES = ("unattended-upgrades", "zsh", "grub2-common")


def desktop(box, mirror, version, flavour):
    """Every component, 32-bit libraries, automatic security updates, GRUB, and a login screen."""
    codename = ubuntu.CODENAMES[version]
    box.sh("""
        install -D /bin/sleep /usr/lib/xorg/Xorg; install /bin/sleep /usr/bin/gnome-shell
        useradd --system --home-dir /var/lib/gdm3 gdm
        mkdir -p /etc/X11; echo /usr/sbin/gdm3 >/etc/X11/default-display-manager
        useradd -m -s /usr/bin/zsh noor
    """)
    keyring = _become(box, mirror, "ubuntu", version, codename)
    box.write(
        "/etc/apt/sources.list.d/ubuntu.sources",
        f"Types: deb\nURIs: {mirror.url}/ubuntu/\nSuites: {codename} {codename}-updates {codename}-security\n"
        f"Components: main restricted universe multiverse\nSigned-By: {keyring}\n",
    )
    origins = '"${distro_id}:${distro_codename}"; "${distro_id}:${distro_codename}-security";'
    box.write("/etc/apt/apt.conf.d/50unattended-upgrades", f"Unattended-Upgrade::Allowed-Origins {{ {origins} }};")
    box.sh("dpkg --add-architecture i386; apt-get -qq update")
    box.apt(f"install linux-{flavour} ocl-icd-libopencl1:i386")
    box.write("/usr/sbin/grub-probe", boot.GRUB_PROBE, "755")
    if box.sandbox.spec["os"] == "debian-sid":
        box.write("/usr/bin/grub-editenv", boot.GRUB_EDITENV, "755")
    box.write("/etc/default/grub", "GRUB_DEFAULT=0\nGRUB_DISTRIBUTOR=Ubuntu\nGRUB_TERMINAL=console\n")
    box.sh(
        "mkdir -p /boot/grub; chmod -x /etc/grub.d/*; chmod +x /etc/grub.d/00_header /etc/grub.d/10_linux; update-grub"
    )


def server(box, mirror, name, version):
    """Only the main component, listed in the old form."""
    if name == "debian":
        suites, flavour = ["trixie"], "amd64"
    else:
        suites, flavour = [ubuntu.CODENAMES[version], f"{ubuntu.CODENAMES[version]}-updates"], "generic"
    keyring = _become(box, mirror, name, version, suites[0])
    lines = (f"deb [signed-by={keyring}] {mirror.url}/{name} {suite} main\n" for suite in suites)
    box.write("/etc/apt/sources.list", "".join(lines))
    box.sh("apt-get -qq update")
    box.apt(f"install linux-image-{flavour}")


def _become(box, mirror, name, version, codename):
    """Take on a distribution's name and key, its sudo and a second user. Gives the keyring."""
    keyring = f"/usr/share/keyrings/{name}-archive-standin.gpg"
    box.write(keyring, mirror.distro_key.binary)
    box.write("/usr/local/sbin/next-kernel", boot.NEXT_KERNEL, "755")
    box.sh(f"""
        {os_release(name, version, codename)}
        rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*
        # The quickest hash, since sudo checks the password for every command.
        usermod -aG sudo -p "$(openssl passwd -1 {shlex.quote(PASSWORD)})" lab
        rm /etc/sudoers.d/lab; echo 'Defaults !lecture, !admin_flag' >/etc/sudoers.d/quiet
        useradd -m -s /bin/bash kim
        # Each initramfs is kept small.
        if [ -e /usr/bin/dracut ]; then
            rm /etc/sudoers.d/quiet
            printf 'hostonly=no\\ndracutmodules=" kernel-modules "\\n' >/etc/dracut.conf.d/small.conf
            for tool in /usr/lib/cargo/bin/coreutils/* /usr/lib/cargo/bin/sudo; do
                [ ! -e "/usr/bin/${{tool##*/}}" ] || ln -sfn "$tool" "/usr/bin/${{tool##*/}}"
            done
        else
            printf 'MODULES=list\\nBUSYBOX=n\\n' >/etc/initramfs-tools/conf.d/small
            chmod -x /usr/share/initramfs-tools/hooks/*
        fi
    """)
    return keyring
