"""Your whole site: people and their SSH keys, and then the GPU stack. Run it as: pyinfra inventory.py site.py"""

from pyinfra import host
from pyinfra.operations import server

from dlbox.deploys import dl_box, is_managed

# Each person's name, and their public keys or the files on this machine that hold them.
people = {
    # "ada": ["ssh-ed25519 AAAAC3Nza... ada@laptop", "keys/ada.pub"],
}

# A group or a host can have more of them, as `people` in its data.
if is_managed():
    for user, keys in (people | host.data.get("people", {})).items():
        server.user(name=f"Add {user}", user=user, shell="/bin/bash", create_home=True, public_keys=keys, _sudo=True)

dl_box()
