"""
Someone's research code on a host, set up as that user, in building blocks for a playbook. Run such a playbook after
`dl_box`, and as often as you like. The user may be made earlier in the same playbook, by `server.user`. A change inside
a project is journalled, but cannot be undone.

`deploys/gainsight.py` is a whole example: that project's installation guide, with its manual route, both Docker routes
and its workloads. `deploys/cuda_samples.py` is a short one, which builds NVIDIA's samples in `~/cuda-samples`.
"""

from dlbox.project._project import Project

__all__ = ["Project"]
