"""
Facts about a GPU workstation. Each works alone, with no driver installed, and with only a POSIX shell and a minimal
Debian's tools. In a lab's folder they have short names:

    pyinfra inventory.py fact facts.Gpus facts.PcieLanes

In a playbook they give frozen dataclasses. `None` means unknown: a missing tool, `N/A`, a placeholder such as "Default
string", or bytes that are not text. Add `--sudo` for slots, other users' jobs and the initramfs.
"""

from dlbox.facts.bios import Bios
from dlbox.facts.cuda import Cuda
from dlbox.facts.cudnn import Cudnn
from dlbox.facts.driver import Driver
from dlbox.facts.gpus import Gpus
from dlbox.facts.pcie import PcieLanes

__all__ = ["Bios", "Cuda", "Cudnn", "Driver", "Gpus", "PcieLanes"]
