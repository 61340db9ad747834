"""
Load libcuda, start it and count the cards. It makes no context, so a busy card does not notice. It is sent to a
host and run by the system's Python, so it stands alone.
"""

import ctypes
import os
import sys


def devices() -> None:
    if not os.path.exists("/dev/nvidiactl"):
        print("no-devices")
    for name in sorted(os.listdir("/dev")):
        is_needed = name in ("nvidiactl", "nvidia-uvm") or (name.startswith("nvidia") and name[6:].isdigit())
        if is_needed and not os.access(f"/dev/{name}", os.R_OK | os.W_OK):
            print(f"denied\t/dev/{name}")


def fail(words: str, status: int = 0) -> None:
    print("failed", words, status, sep="\t")
    devices()
    sys.exit()


def call(cuda: ctypes.CDLL, function: str, argument: object) -> None:
    if status := getattr(cuda, function)(argument):
        name = ctypes.c_char_p(b"an error")
        cuda.cuGetErrorName(status, ctypes.byref(name))
        fail(f"{function} gave {status} ({(name.value or b'no name').decode()})", status)


def main() -> None:
    # Under this name, another run that looks at the same moment does not take it for a job.
    ctypes.CDLL(None).prctl(15, b"dlbox-trial")
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
        with open("/proc/self/maps") as maps:
            print("library", next((line.split()[-1] for line in maps if "libcuda" in line), ""), sep="\t", flush=True)
        count = ctypes.c_int()
        call(cuda, "cuInit", 0)
        call(cuda, "cuDeviceGetCount", ctypes.byref(count))
        print(f"cards\t{count.value}")
        devices()
    except (OSError, AttributeError) as error:
        fail(f"libcuda did not load ({error})")


if __name__ == "__main__":
    main()
