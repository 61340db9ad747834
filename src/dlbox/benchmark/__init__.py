"""
The program that runs on a host and measures its GPUs. It judges nothing; `dlbox.checks` does.

It needs Python 3.8, pynvml (which is sent along) and the host's own CUDA libraries, and nothing else.
"""

from typing import Any, Dict

# The version of the JSON that it writes. `dlbox.records.results` describes it.
FORMAT = 1

# One measurement, as JSON. One that could not be made is {"failed": cause}.
Result = Dict[str, Any]


class Failure(Exception):
    """A measurement could not be made, or gave a wrong answer."""
