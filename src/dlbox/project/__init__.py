"""
A research project on a host, as building blocks for a playbook. docs/playbooks.md is their manual.

    project = Project("demo", cuda="12.4")
    project.clone("https://example.org/demo.git")
    project.venv("3.12")
    project.activation()
    project.build("kernels", "make", inputs=["src"], outputs=["kernels.so"])
"""

from dlbox.project._project import Project

__all__ = ["Project"]
