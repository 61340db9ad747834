"""Where things are on a host. docs/hosts.md describes each of them."""

CUDA = "/usr/local/cuda"
HOME = "/opt/dlbox"
CUDNN = f"{HOME}/cudnn"
VENVS = f"{HOME}/venvs"
LEASES = f"{HOME}/environments"
USER_COMMAND = "/usr/local/bin/dlbox-venv"
CACHE = "/var/cache/dlbox"
STATE = "/var/lib/dlbox"
RESULTS = f"{STATE}/benchmarks"
WHEELS = f"{STATE}/wheels"
BAZEL = f"{HOME}/bazel"
NSIGHT = f"{HOME}/nsight"
BUILD = "/var/lib/dlbox-build"
BUILD_USER = "dlbox-build"
BUILD_LOCK = "/run/dlbox-build.lock"
LOGS = "/var/log/dlbox"
BUILD_LOG = f"{LOGS}/tensorflow-build.log"
BACKUPS = "/var/backups/dlbox"
JOURNAL = "/var/lib/dlbox-journal"
LOCK = "/run/dlbox.lock"
OWNER = "/run/dlbox.owner"
REBOOTED = f"{STATE}/rebooted"
REBOOT_REFUSED = "/run/dlbox-reboot-refused"
BACKGROUND = "/run/dlbox-background.pid"
MEMO = "/run/dlbox-memo"
NOTICE = "/run/motd.d/dlbox-update"
UNLOAD_REFUSED = "/run/dlbox-unload-refused"
PAUSED = "/run/dlbox-paused"
HELD_SINCE = f"{STATE}/held-since"
APT_HOOK = f"{HOME}/apt-hook"
UVM_RELOADED = "/run/dlbox-uvm-reloaded"
AT_BOOT = f"{HOME}/at-boot"
UNITS = "/etc/systemd/system"

BLACKLIST = "/etc/modprobe.d/dlbox-blacklist.conf"
PROFILING = "/etc/modprobe.d/dlbox-profiling.conf"
DRACUT = "/etc/dracut.conf.d/dlbox.conf"
DRIVER_PIN = "/etc/apt/preferences.d/dlbox-driver"
DRIVER_KEEP = "/etc/apt/apt.conf.d/90dlbox-driver"
KERNEL_HOOK = "/etc/apt/apt.conf.d/90dlbox-kernels"
# apt takes the first pin that matches, so this name must sort before the driver's.
ADMITTED_PIN = "/etc/apt/preferences.d/dlbox-admitted-kernels"
# GRUB reads that folder in order, and the last setting wins.
BOOT_HOLD = "/etc/default/grub.d/zz-dlbox.cfg"
LOGIN_MESSAGE = "/etc/update-motd.d/95-dlbox"
CUDNN_PIN = "/etc/apt/preferences.d/dlbox-cudnn"
# apt takes the first pin that matches, so this name must sort before the driver's and cuDNN's.
REPO_PIN = "/etc/apt/preferences.d/dlbox-cuda-repo"
REPO_SOURCE = "/etc/apt/sources.list.d/dlbox-cuda.sources"
# The same path as in NVIDIA's cuda-keyring package: two paths for one repository would stop apt.
REPO_KEYRING = "/usr/share/keyrings/cuda-archive-keyring.gpg"
COMPONENTS = "/etc/apt/sources.list.d/dlbox-components.sources"
APT_PROXY = "/etc/apt/apt.conf.d/90dlbox-proxy"
FSTAB = "/etc/fstab"
DOCKER_CONF = "/etc/docker/daemon.json"
LOADER_CONF = "/etc/ld.so.conf.d/cuda.conf"
PROFILE = "/etc/profile.d/dlbox-cuda.sh"
CSH_PROFILE = "/etc/csh/login.d/dlbox-cuda.csh"
ZSH_PROFILE = "/etc/zsh/zprofile"
FISH_PROFILE = "/etc/fish/conf.d/dlbox-cuda.fish"

# The first line of every text file that dlbox owns. Any other file is backed up before it is changed.
MARK = "Written by dlbox. The next run undoes edits."


def launcher(framework: str) -> str:
    return f"/usr/local/bin/{framework}-python"


def boot_script(name: str) -> str:
    return f"{AT_BOOT}/{name}"
