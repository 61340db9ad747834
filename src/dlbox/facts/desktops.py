"""Tell a job from the programs of a desktop, and from those that only keep or watch a card."""

import re
from collections.abc import Collection, Sequence
from enum import Enum

from dlbox.records.usage import MONITORS


class Role(Enum):
    JOB = "job"
    # Someone's browser or player. It disturbs no change of libraries, but a reboot would end it.
    DESKTOP = "desktop"
    # A screen, a monitor or a file manager.
    SYSTEM = "system"
    # One of NVIDIA's services, which can be stopped and started again without harm.
    SERVICE = "service"


_DAEMONS = re.compile(r"nvidia-persiste.*|nvidia-powerd")
# MPS's clients hold the cards themselves.
_INSTALLED_DAEMONS = re.compile(r"dcgm.*|nvidia-cuda-mps")
_INSTALLED_SERVICES = re.compile(r"nv-hosteng.*|nv-fabricman.*")
_SCREENS = re.compile(r"Xorg|Xwayland|gnome-shell|plasmashell|kwin_x11|kwin_wayland")
_INSTALLED_SCREENS = re.compile(r"(gnome|mutter|gsd|gdm|xdg|kwin|plasma|sddm|lightdm|xfwm|cinnamon).*|gjs")
_INSTALLED = re.compile(r"/usr/(s?bin/|lib|share/)|/snap/|/opt/(google|microsoft|brave\.com|vivaldi|firefox|zoom)/")
_BROWSERS = re.compile(r"firefox(-.*)?|chrome|chromium.*|code")
# These use CUDA too, to decode and encode video.
_VIDEO = re.compile(
    rf"{_BROWSERS.pattern}|msedge|brave|vivaldi.*|opera|thunderbird.*|gnome-remote-desktop-daemon|gnome-shell"
    r"|totem|vlc|mpv|zoom|slack"
)
# They hold nobody's work, and some stay running for as long as the desktop does.
_FILE_MANAGERS = re.compile(r"nautilus|nemo(-desktop)?|dolphin|[Tt]hunar|caja|pcmanfm(-qt)?")
# They may have an entry in the menu, and still run anything.
_INTERPRETERS = re.compile(r"|python.*|java|sh|bash|dash|env|blender.*")


def role_of(name: str, program: str, arguments: Sequence[str], computes: bool, menu: Collection[str]) -> Role:
    """
    Classify a process that holds a card. `computes` says that it has /dev/nvidia-uvm open, as every CUDA program has.
    Such a process is a job whatever it is called, unless it is installed with the system. One that holds only a card is
    a job too, such as a simulator that renders, unless it is seen to be part of a desktop. `menu` has the programs in
    the desktop's menu of applications.
    """
    is_installed, file = bool(_INSTALLED.match(program)), program.removesuffix(" (deleted)").rpartition("/")[2]
    if computes and not is_installed:
        return Role.JOB
    if _DAEMONS.fullmatch(name) or (is_installed and _INSTALLED_SERVICES.fullmatch(name)):
        return Role.SERVICE
    if name in MONITORS or (is_installed and (_INSTALLED_DAEMONS.fullmatch(name) or _FILE_MANAGERS.fullmatch(file))):
        return Role.SYSTEM
    if not computes and (_SCREENS.fullmatch(name) or (is_installed and _INSTALLED_SCREENS.fullmatch(name))):
        return Role.SYSTEM
    if _VIDEO.fullmatch(file) or (not computes and _BROWSERS.fullmatch(name)):
        return Role.DESKTOP
    if computes or _INTERPRETERS.fullmatch(file):
        return Role.JOB
    # Chromium and Electron draw through a process with this flag.
    is_electron = any("--type=gpu-process" in argument for argument in arguments)
    return Role.DESKTOP if is_electron or file in menu else Role.JOB
