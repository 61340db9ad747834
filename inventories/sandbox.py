"""Several disposable hosts. `dlbox plan inventories/sandbox.py` shows a different answer for each."""

workstations = [
    ("@sandbox/titan", {"dlbox_sandbox_hardware": "titanv-1060"}),
    ("@sandbox/ada", {"dlbox_sandbox_hardware": "rtx4090", "dlbox_torch": True}),
    ("@sandbox/kepler", {"dlbox_sandbox_hardware": "k80", "dlbox_sandbox_os": "debian12"}),
    ("@sandbox/clash", {"dlbox_sandbox_hardware": "pascal-blackwell"}),
]
