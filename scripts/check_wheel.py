"""
Read a real wheel of TensorFlow, PyTorch or JAX's CUDA plugin, and say where the catalog disagrees with it:

    python scripts/check_wheel.py tensorflow-2.22.0-cp312-cp312-manylinux_2_27_x86_64.whl

It prints what the wheel holds, from which a row for a new release can be written, and exits 1 on any difference.
"""

import re
import sys
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packaging.metadata import Metadata
from packaging.utils import parse_wheel_filename

from dlbox import catalog, versions
from dlbox.programs.gpu_code import fat_binaries

# A set of native code is usual if its share of the fat binaries is at least half of this. Rarer sets are those of
# kernels that are made for one card on purpose.
_MANY = 0.25


@dataclass
class Wheel:
    name: str
    version: str
    python: str
    cuda: str | None
    cudnn: str | None
    # How many fat binaries hold each set of native code, and each PTX version and target.
    native: Counter[frozenset[int]] = field(default_factory=Counter)
    ptx: Counter[tuple[str, str]] = field(default_factory=Counter)
    runpath: set[str] = field(default_factory=set)

    @property
    def usual(self) -> list[frozenset[int]]:
        return [code for code, count in self.native.items() if code and count >= _MANY / 2 * self.native.total()]


def read(path: Path) -> Wheel:
    name, version, _, tags = parse_wheel_filename(path.name)
    with zipfile.ZipFile(path) as archive:
        record = next(one for one in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", one))
        required = Metadata.from_email(archive.read(record), validate=False).requires_dist or []

        def least(pattern: str) -> str | None:
            specifiers = (part for one in required if re.fullmatch(pattern, one.name) for part in one.specifier)
            return next((one.version for one in specifiers if one.operator in ("==", ">=")), None)

        python = f"3.{next(iter(tags)).interpreter[3:]}"
        cuda, cudnn = least(r"cuda-toolkit|nvidia-cuda-runtime(-cu\d+)?"), least(r"nvidia-cudnn-cu\d+")
        wheel = Wheel(name, str(version), python, cuda, cudnn)
        for library in (one for one in archive.namelist() if re.search(r"\.so(\.\d+)*$", one)):
            content = archive.read(library)
            wheel.native.update(fat_binaries(content))
            found = re.findall(rb"\.version (\d\.\d).{1,4}target sm_(\w+)", content, re.DOTALL)
            wheel.ptx.update((number.decode(), target.decode()) for number, target in found)
            if "libtensorflow_framework" in library:
                wheel.runpath |= {one.decode() for one in re.findall(rb"nvidia/(\w+)/lib", content)}
    return wheel


def comparisons(wheel: Wheel) -> Iterator[tuple[str, object, object]]:
    """What is compared, what the wheel says, and what the catalog says."""
    tables = {
        "tensorflow": catalog.tensorflow_releases(),
        "torch": catalog.torch_releases(),
        "jax": catalog.jax_releases(),
    }
    rows = tables.get(wheel.name.partition("-")[0], [])
    row = next((row for row in rows if versions.matches(wheel.version, versions.series(row.version))), None)
    if row is None:
        yield "a row for this release", True, False
        return
    yield f"Python {wheel.python}", True, versions.between(wheel.python, *row.python)
    sass = sorted(set().union(*wheel.usual))
    if isinstance(row, catalog.JaxRelease):
        yield "cuDNN", wheel.cudnn, row.cudnn.get(wheel.name[8:10])
    elif isinstance(row, catalog.TorchRelease):
        yield f"code for CUDA {wheel.cuda}", sass, row.builds.get(versions.series(wheel.cuda or "0"))
    else:
        yield from (("code", sass, row.sass), ("cuDNN", wheel.cudnn, row.cudnn))
        yield "CUDA", versions.series(wheel.cuda or "0"), row.cuda
        everywhere = sorted(frozenset.intersection(*wheel.usual)) if wheel.usual else []
        yield "code in every kernel", everywhere, row.every_kernel or row.sass
        if row.ptx or everywhere != sass:
            yield "PTX", list(max(wheel.ptx, key=wheel.ptx.__getitem__, default=())), row.ptx
        yield "cuSOLVER missing from RUNPATH", "cusolver" not in wheel.runpath, row.misses_cusolver


def main(files: list[str]) -> int:
    differences = 0
    for wheel in map(read, map(Path, files)):
        print(f"{wheel.name} {wheel.version}: CUDA {wheel.cuda}, cuDNN {wheel.cudnn}")
        for code, count in wheel.native.most_common(5):
            print(f"  {count} fat binaries with native code for {sorted(code)}")
        for what, found, listed in comparisons(wheel):
            differences += found != listed
            print(f"  {what}: {found}" + ("" if found == listed else f", BUT THE CATALOG SAYS {listed}"))
    return int(bool(differences))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
