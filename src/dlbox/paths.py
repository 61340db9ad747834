"""
Where things are on a host.

| Path | What |
|---|---|
| `/etc/apt/sources.list.d/dlbox-*`, `/usr/share/keyrings/{cuda-archive-keyring,dlbox-*}.gpg` | Repositories |
| `/etc/apt/preferences.d/dlbox-*`, `/etc/apt/apt.conf.d/90dlbox-*`, `/opt/dlbox/apt-hook` | Pins, freeze, proxy |
| `/etc/default/grub.d/zz-dlbox.cfg` | The kernel to boot, while that is not the newest |
| `/etc/update-motd.d/95-dlbox` | What users are told at login when CUDA cannot start |
| `/run/motd.d/dlbox-update` | The notice of an update that waits |
| `/etc/modprobe.d/dlbox-*.conf`, `/etc/dracut.conf.d/dlbox.conf` | The blacklist, and who may profile |
| `/etc/fstab`, `/etc/docker/daemon.json` | The data drive's line and Docker's settings, if asked for |
| `/etc/systemd/system/*.service.d/dlbox-data-drive.conf` | Has Docker and containerd wait for the data drive |
| `/etc/systemd/system/dlbox-*.service`, `/opt/dlbox/at-boot/` | What must be done again at each boot |
| `/etc/ld.so.conf.d/cuda.conf` | The loader's folders |
| `/etc/profile.d/dlbox-cuda.sh`, `/etc/{csh/login.d,fish/conf.d}/dlbox-cuda.*` | Login shells |
| `/etc/zsh/zprofile` | One line that reads `dlbox-cuda.sh`, where zsh is installed |
| `/opt/dlbox/` | Venvs, cuDNN from wheels and archives, downloaded Pythons, the installers and Bazel |
| `/usr/local/bin/{*-python,dlbox-venv,dlbox-hold,uv,micromamba,bazel*}` | Commands for every user |
| `/etc/uv/uv.toml`, `/etc/conda/.mambarc` | The lab's mirrors, unless someone else has written these files |
| `/opt/dlbox/environments/` | A link to each environment that `dlbox-venv` made. Any user may add one |
| `/var/backups/dlbox/RUN/` | Every file that dlbox replaced and had not written, and the debs of replaced packages |
| `.dlbox-backups/` | A folder that was put aside on another disk than `/var`. The backups have a link to it |
| `/var/cache/dlbox/` | Downloads, which are safe to delete. To share them between hosts, use a caching proxy |
| `/var/lib/dlbox-build/` | TensorFlow's source and Bazel's cache. Delete it, or link it to a larger disk |
| `/var/lib/dlbox-round/`, `/var/lib/dlbox-holds/` | The round of updates, and users' holds |
| `/var/lib/dlbox-journal/` | The journal |
| `/var/lib/dlbox/` | Benchmark results, files on their way in, and a note of a reboot that is underway |
| `/var/log/dlbox/STEP.log`, `tensorflow-build.log` | Each step's output, which only root can read |
| `/var/log/dlbox/changes.jsonl` | Each change's `format` (1), `run`, `step`, `change`, `key`, `time`, `status` |
| `/run/dlbox-memo/` | Answers of slow reads, kept in memory until their file changes |
"""

CUDA = "/usr/local/cuda"
HOME = "/opt/dlbox"
CUDNN = f"{HOME}/cudnn"
VENVS = f"{HOME}/venvs"
LEASES = f"{HOME}/environments"
USER_COMMAND = "/usr/local/bin/dlbox-venv"
TOOLS = f"{HOME}/tools"
# Its number changes when dlbox-venv needs other libraries.
TOOL_LIBRARIES = f"{TOOLS}/libraries-1.zip"
UV_SETTINGS = "/etc/uv/uv.toml"
MAMBA_SETTINGS = "/etc/conda/.mambarc"
DEAD_ENVIRONMENTS = f"{HOME}/dead-environments"
HOLD_COMMAND = "/usr/local/bin/dlbox-hold"
HOLD_LIMIT = f"{HOME}/hold-limit"
HOLDS = "/var/lib/dlbox-holds"
ROUND = "/var/lib/dlbox-round"
ROUND_RECORD = f"{ROUND}/record.json"
ROUND_LISTS = f"{ROUND}/lists"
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
KERNEL_TRIAL = f"{STATE}/kernel-trial"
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
