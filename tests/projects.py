"""What the tests of projects need: git repositories on a host, the GainSight playbook, and a real micromamba."""

import json
import re
import shlex
import subprocess
import urllib.request

from shared import ROOT

GIT = "git -c user.name=Test -c user.email=test@example.org"


def commit(box, repository, files, then=""):
    """As the host's ordinary user, in ~/origin/REPOSITORY. `then` is shell to run before the commit."""
    writes = "".join(
        f"mkdir -p $(dirname {name}); printf %s {shlex.quote(text)} >{name}\n" for name, text in files.items()
    )
    box.host.check_output(f"""set -e
        git config --global protocol.file.allow always
        mkdir -p origin/{repository}; cd origin/{repository}; git init -qb main
        {writes}{then}
        git add -A; {GIT} commit -qm change
    """)


def built(box, since):
    """What has been built since the log had that many changes."""
    return [change.removeprefix("build ") for change in box.changes()[since:] if change.startswith("build ")]


def gainsight(lab, registry=None):
    """A copy of deploys/gainsight.py that asks for only 1 GB of disk and of memory, so that it runs on a test host."""
    text, count = re.subn(r"p\.require\(.*, 16, ", "p.require(1, 1, ", (ROOT / "deploys/gainsight.py").read_text())
    assert count == 1
    text = text.replace("scr.svc.stanford.edu", registry) if registry else text
    (lab.folder / "gainsight.py").write_text(text)
    return str(lab.folder / "gainsight.py")


def serve_micromamba(lab):
    found = json.loads(
        subprocess.check_output(["micromamba", "search", "--json", "-c", "conda-forge", "micromamba=2.9.0"])
    )
    with urllib.request.urlopen(found["result"]["pkgs"][0]["url"]) as download:
        lab.mirror.put("micromamba.tar.bz2", download.read())
    return f"{lab.mirror.url}/micromamba.tar.bz2"
