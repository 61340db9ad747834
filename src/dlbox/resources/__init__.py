"""What a host can be asked to have. Each kind knows how to compare itself, show itself and give its script."""

from dlbox.resources.actions import Action, AwaitWheel, CollectWheel, Compile, Download, Measure, Reboot, Source, Tree
from dlbox.resources.base import UNKNOWN, Change, Later, Present, Resource
from dlbox.resources.files import DefaultToolkit, File, Link, UserFile
from dlbox.resources.packages import Handling, Limits, Packages, Purpose
from dlbox.resources.reversal import Reversal

__all__ = [
    "UNKNOWN",
    "Action",
    "AwaitWheel",
    "Change",
    "CollectWheel",
    "Compile",
    "DefaultToolkit",
    "Download",
    "File",
    "Handling",
    "Later",
    "Limits",
    "Link",
    "Measure",
    "Packages",
    "Present",
    "Purpose",
    "Reboot",
    "Resource",
    "Reversal",
    "Source",
    "Tree",
    "UserFile",
]
