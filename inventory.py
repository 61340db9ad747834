"""
One disposable workstation on this machine, with four simulated GTX 1080s and real packages.

To provision real machines, list them instead, as you would for ssh. No setting is required:

    workstations = ["ws1", "ws2", ("ws3", {"dlbox_torch": True})]
"""

workstations = [
    # Debian 13 has all that these cards need, and NVIDIA's repository for it has no driver for them.
    ("@sandbox/devbox", {"dlbox_sandbox_hardware": "x99-4x1080", "dlbox_cuda_repo": False}),
]
