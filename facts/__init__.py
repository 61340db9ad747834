"""dlbox's facts under short names: pyinfra inventory.py fact facts.Gpus"""

from dlbox.facts import Bios, Cuda, Cudnn, Driver, Gpus, PcieLanes

__all__ = ["Bios", "Cuda", "Cudnn", "Driver", "Gpus", "PcieLanes"]
