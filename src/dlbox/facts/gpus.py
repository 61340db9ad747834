"""The NVIDIA cards in a host."""

import re
from dataclasses import replace

from dlbox import catalog
from dlbox.facts import pci
from dlbox.facts.base import ProbeFact, known
from dlbox.facts.smi import SMI, parse_smi
from dlbox.records.hardware import Gpu
from dlbox.remote.probe import Probe, Readings

NAMES = Probe("pci-names", "the cards' names")


class Gpus(ProbeFact[tuple[Gpu, ...]]):
    """
    Every NVIDIA GPU, in bus order, with its `address`, `pci_id`, `model`, `architecture`, `compute_capability` and
    `driver`. Its `memory_mib`, `uuid`, `vbios` and `power_limit_w` need a working nvidia-smi.

    .. code:: python

        for gpu in host.get_fact(Gpus):
            print(gpu.model, gpu.compute_capability, gpu.driver)
    """

    probes = (pci.SYSFS, pci.LSPCI, SMI, NAMES)

    def parse(self, readings: Readings) -> tuple[Gpu, ...]:
        # Some containers show the driver but no PCI tree, so a card may be known to nvidia-smi alone.
        gpus = {gpu.address: gpu for gpu in parse_smi(readings.text(SMI)).gpus}
        for address, function in pci.functions(readings).items():
            if function.kind == "gpu":
                seen = gpus.get(address, Gpu(address, None))
                gpus[address] = replace(
                    seen,
                    pci_id=function.pci_id or seen.pci_id,
                    model=seen.model or function.model,
                    driver=function.driver or seen.driver,
                )
        names = readings.text_if_known(NAMES)
        return tuple(_identify(gpus[address], names) for address in sorted(filter(None, gpus)))


def _identify(gpu: Gpu, host_names: str) -> Gpu:
    """Fill in a card's model, architecture and capability from the catalog, or its model from the host's pci.ids."""
    pci_id = gpu.pci_id or catalog.find_card(gpu.model or "")
    capability = catalog.capability_of(pci_id)
    listed = re.search(rf"^\t{pci_id[5:]} [^[\n]*\[(.+)\]", host_names, re.MULTILINE) if pci_id else None
    return replace(
        gpu,
        model=gpu.model or catalog.models().get(pci_id or "") or (known(listed[1]) if listed else None),
        architecture=capability.architecture if capability else None,
        compute_capability=capability.cc if capability else None,
    )
