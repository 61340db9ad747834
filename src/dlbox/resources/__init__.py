"""What a host can be asked to have. Each kind knows how to compare itself, show itself and give its script."""

from dlbox.resources.actions import Action, AwaitWheel, CollectWheel, Compile, Measure, Reboot, Source, Tree
from dlbox.resources.base import UNKNOWN, Change, Later, Present, Resource
from dlbox.resources.files import DefaultToolkit, File, Link, UserFile
from dlbox.resources.packages import Packages
from dlbox.resources.reversal import Reversal

__all__ = [
    "UNKNOWN",
    "Action",
    "AwaitWheel",
    "Change",
    "CollectWheel",
    "Compile",
    "DefaultToolkit",
    "File",
    "Later",
    "Link",
    "Measure",
    "Packages",
    "Present",
    "Reboot",
    "Resource",
    "Reversal",
    "Source",
    "Tree",
    "UserFile",
]
