"""
Facts about a GPU workstation. Each works alone, and with no driver installed:

    pyinfra inventory.py fact dlbox.facts.Gpus
"""

from dlbox.facts.bios import Bios
from dlbox.facts.cuda import Cuda
from dlbox.facts.cudnn import Cudnn
from dlbox.facts.driver import Driver
from dlbox.facts.gpus import Gpus
from dlbox.facts.pcie import PcieLanes

__all__ = ["Bios", "Cuda", "Cudnn", "Driver", "Gpus", "PcieLanes"]
