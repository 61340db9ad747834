"""
Time a converged dl_box against its peers and the SSH floor, on copies of the host that `make deploy` provisioned.
As root, from the checkout: .venv/bin/python benchmarks/rerun.py [--peers]
"""

import asyncio
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from dlbox.sandbox.host import Sandbox

ROOT, BIN, RUNS = Path(__file__).parent.parent.absolute(), Path(sys.executable).parent, 3


def copy_of(original, name):
    host = Sandbox(name)
    host.start(tied=True)
    host.stop()
    (host.folder / "layer-0").symlink_to(original.folder / "upper")
    host.start(tied=True)
    return host


def inventory(path, hosts, port=None):
    def data(host):
        login = {"ssh_hostname": "127.0.0.1", "ssh_port": port or host.port, "ssh_user": "lab", "_sudo": True}
        known = {"ssh_known_hosts_file": str(host.folder / "known_hosts"), "ssh_config_file": os.devnull}
        return login | known | {"ssh_key": str(host.folder / "key"), "dlbox_cuda_repo": False}

    path.write_text(f"hosts = {[(host.name, data(host)) for host in hosts]!r}\n")
    return path


def prepare_peers(work, hosts):
    shutil.copytree(ROOT / "benchmarks/peers", work, dirs_exist_ok=True)
    (work / "files").mkdir()
    for name, folder in re.findall(r"src: files/([^,]+), dest: ([^,]+)", (work / "checks.yml").read_text()):
        (work / "files" / name).write_bytes(subprocess.check_output([*hosts[0].ssh_command(), "cat", folder + name]))
    subprocess.run([BIN / "uv", "venv", "-q", "-p", sys.executable, work / "venv"], check=True)
    install = ["pip", "install", "-q", "--compile-bytecode", "-p", work / "venv", "ansible-core==2.19.*", "mitogen"]
    subprocess.run([BIN / "uv", *install], check=True)
    (work / "ssh_config").write_text("".join((host.folder / "ssh_config").read_text() for host in hosts))
    (work / "hosts").write_text("".join(f"{host.name}\n" for host in hosts))
    (site,) = work.glob("venv/lib/*/site-packages")
    (work / "yaml").symlink_to(site / "yaml")
    (work / "ansible.cfg").write_text(
        f"[defaults]\nforks = {len(hosts)}\ninterpreter_python = /usr/bin/python3\n"
        f"strategy_plugins = {site}/ansible_mitogen/plugins/strategy\n[ssh_connection]\npipelining = true\n"
        f"control_path_dir = {work}/control\n"
        f"ssh_args = -F {work}/ssh_config -o ControlMaster=auto -o ControlPersist=300\n"
    )
    return [work / "venv/bin/ansible-playbook", "-i", "hosts", "checks.yml"]


def delayed(port, one_way):
    """The port of a relay that holds every packet back."""

    async def pump(reader, writer):
        while data := await reader.read(1 << 16):
            due = loop.time() + one_way
            loop.call_at(due, writer.write, data)
        loop.call_later(2 * one_way, writer.close)

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer), return_exceptions=True)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]


def once(command, work):
    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=work, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        output.seek(0)
        log = output.read()
    changed = re.search(r"changed=[1-9]|: changed|\] +Success", log) and "exec" not in command
    assert status == 0 and not changed, log
    assert "cannot fetch" not in log, f"The host lacks something, which each run tries to fetch again:\n{log}"
    return seconds, usage.ru_maxrss / 1024


def compare(title, commands, work):
    """The commands take turns. The first round only warms up."""
    rounds = [{name: once(command, work) for name, command in commands.items()} for _ in range(RUNS + 1)][1:]
    seconds = {name: statistics.median(one[name][0] for one in rounds) for name in commands}
    print(title)
    unit = "floor" if "floor" in seconds else "dlbox"
    for name, value in seconds.items():
        memory = max(one[name][1] for one in rounds)
        print(f"  {name:16} {value:6.2f} s {value / seconds[unit]:6.2f} x {unit} {memory:5.0f} MB", flush=True)


def ours(path):
    pyinfra = [BIN / "pyinfra", "-y", path]
    return {"dlbox": [*pyinfra, ROOT / "deploys/dl_box.py"], "floor": [*pyinfra, "exec", "--", "true"]}


def main(work, hosts):
    original = Sandbox("devbox")
    if not original.exists or original.running:
        sys.exit("Run `make deploy` first, and leave its host stopped.")
    plan = [BIN / "dlbox", "plan", "--gpu", "RTX 4090", "--gpu", "Titan V"]
    compare("No host", {"dlbox": plan, "--help": [BIN / "dlbox", "--help"]}, work)

    hosts += [copy_of(original, f"rerun-{number}") for number in range(10)]
    ten = inventory(work / "ten.py", hosts)
    compare("10 hosts", ours(ten), work)
    compare("10 hosts, dlbox status", {"dlbox": [BIN / "dlbox", "status", ten], "floor": ours(ten)["floor"]}, work)
    if "--peers" in sys.argv:
        ansible = prepare_peers(work, hosts)
        peers = {"floor": ours(ten)["floor"], "stock pyinfra": [BIN / "pyinfra", "-y", ten, "stock.py"]}
        peers |= {"Ansible": ansible, "Mitogen": ["env", "ANSIBLE_STRATEGY=mitogen_linear", *ansible]}
        compare("10 hosts, the peers", peers, work)

    port = delayed(hosts[0].port, 0.025)
    with (hosts[0].folder / "known_hosts").open("a") as known:
        known.write(f"[127.0.0.1]:{port} {(hosts[0].folder / 'host_key.pub').read_text()}")
    far = inventory(work / "far.py", hosts[:1], port)
    compare("1 host, 50 ms away", ours(far), work)

    hosts += [copy_of(original, f"rerun-{number}") for number in range(10, 100)]
    compare("100 hosts", ours(inventory(work / "hundred.py", hosts)), work)


if __name__ == "__main__":
    made = []
    try:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder), made)
    finally:
        for sandbox in made:
            sandbox.remove()
