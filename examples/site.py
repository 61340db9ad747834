"""Your whole site: people and their SSH keys, and then the GPU stack. Run it as: dlbox deploy site.py"""

import shlex

from pyinfra import host, logger
from pyinfra.facts.server import Command
from pyinfra.operations import server

from dlbox.deploys import dl_box, is_managed

# Each person's name, and their public keys or the files on this machine that hold them. A key that you take out of
# this list stays on the hosts, in that person's ~/.ssh/authorized_keys.
people = {
    # "ada": ["ssh-ed25519 AAAAC3Nza... ada@laptop", "keys/ada.pub"],
}

# To remove a person, move their name here. Their account is closed, so that no key or password opens it. Their files
# and running jobs stay, and to move the name back opens it again.
departed = [
    # "bob",
]

# The group by which this playbook knows the accounts that it has made.
GROUP = "lab-people"


def closed_accounts():
    """Whether each account is closed, by its name."""
    rows = host.get_fact(Command, "getent shadow | cut -d: -f1,8", _sudo=True).splitlines()
    return {name: expiry == "1" for name, _, expiry in (row.partition(":") for row in rows)}


def set_expiry(title, user, day):
    server.shell(name=f"{title} the account of {user}", commands=shlex.join(["usermod", "-e", day, user]), _sudo=True)


def look_after(present, gone):
    is_closed = closed_accounts() if present or gone else {}
    if present:
        server.group(name=f"Make the group {GROUP}", group=GROUP, _sudo=True)
    for user, keys in present.items():
        home = {"shell": "/bin/bash", "create_home": True, "public_keys": keys}
        server.user(name=f"Add {user}", user=user, groups=[GROUP], append=True, _sudo=True, **home)
        if is_closed.get(user):
            set_expiry("Open", user, "")
    for user in gone:
        if user in is_closed and not is_closed[user]:
            set_expiry("Close", user, "1")
        elif user not in is_closed and host.get_fact(Command, f"getent passwd {shlex.quote(user)} || true"):
            logger.warning(f"{user} is not a local account of {host.name}. Close it where it is kept, as in LDAP.")
    members = host.get_fact(Command, f"getent group {GROUP} | cut -d: -f4") or ""
    for user in sorted(set(filter(None, members.split(","))) - {*present, *gone}):
        if not closed_accounts().get(user):
            logger.warning(f"{user} can still log in to {host.name}. To close the account, list it in `departed`.")


# A group or a host can have more of both, as `people` and `departed` in its data.
if is_managed():
    gone = [*departed, *host.data.get("departed", [])]
    look_after({user: keys for user, keys in (people | host.data.get("people", {})).items() if user not in gone}, gone)

dl_box()
