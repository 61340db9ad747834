"""The tasks of checks.yml, as stock pyinfra operations and facts."""

from pathlib import Path

import yaml
from pyinfra import host
from pyinfra.facts.files import FindFiles
from pyinfra.facts.server import Command
from pyinfra.operations import apt, files

for task in host.loop(yaml.load(Path("checks.yml").read_text(), yaml.CSafeLoader)[0]["tasks"]):
    if copy := task.get("copy"):
        files.put(src=copy["src"], dest=copy["dest"] + Path(copy["src"]).name, mode=copy["mode"])
    elif "apt" in task:
        apt.packages(packages=task["apt"]["name"])
    elif "file" in task:
        files.link(path=task["file"]["path"], target=task["file"]["src"])
    elif "find" in task:
        host.get_fact(FindFiles, path=task["find"]["paths"])
    else:
        host.get_fact(Command, command=f"{task.get('shell') or task['command']} || true")
