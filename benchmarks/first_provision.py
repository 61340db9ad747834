"""
Time a first provisioning against the same installs typed by hand, on two fresh sandbox hosts with no
downloads cached. As root, from the checkout: .venv/bin/python benchmarks/first_provision.py
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from dlbox.sandbox import image
from dlbox.sandbox.host import Sandbox

BY_HAND = """
export DEBIAN_FRONTEND=noninteractive PIP_CERT=/etc/ssl/certs/ca-certificates.crt
sed -i 's/ main$/ main contrib non-free non-free-firmware/' /etc/apt/sources.list
apt-get update
apt-get -y --no-install-recommends install linux-headers-amd64 nvidia-driver nvidia-kernel-dkms nvidia-smi libcuda1
apt-get -y --no-install-recommends install nvidia-cuda-toolkit
python3 -m venv /opt/tensorflow
/opt/tensorflow/bin/pip install 'tensorflow[and-cuda]==2.22.0' 'nvidia-cudnn-cu12<9.11'
"""


def timed(host, command):
    host.start(tied=True)
    try:
        start = time.monotonic()
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        return time.monotonic() - start
    finally:
        host.remove()


def main():
    state = image.state_dir() / "benchmark"
    os.environ.update(DLBOX_SANDBOX_IMAGES=str(image.images_dir()), DLBOX_SANDBOX_DIR=str(state))
    pyinfra = Path(sys.executable).with_name("pyinfra")
    try:
        ours = timed(Sandbox("devbox"), [pyinfra, "-y", "inventory.py", "deploys/dl_box.py"])
        shutil.rmtree(state / "downloads")
        manual = Sandbox("by-hand")
        theirs = timed(manual, [*manual.ssh_command(), f'sudo sh -ec "{BY_HAND}" 2>&1'])
    finally:
        shutil.rmtree(state, ignore_errors=True)
    print(f"dlbox {ours:.0f} s, by hand {theirs:.0f} s, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
