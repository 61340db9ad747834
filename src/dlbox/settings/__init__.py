"""Pick a host's `dlbox_*` keys out of its data, and validate them once."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from dlbox.settings.keys import Settings
from dlbox.text import without_passwords

__all__ = ["LOCAL", "PREFIX", "Settings", "SettingsError", "as_spelt", "is_managed", "load", "value"]

PREFIX = "dlbox_"
# The name of the host that is the controller itself.
LOCAL = "@local"
# The settings that dlbox_cuda = False turns off as well, whatever the host's groups ask for.
_ABOVE_THE_DRIVER: dict[str, Any] = {"cuda_extra": (), "bazel": None} | dict.fromkeys(
    ("cudnn", "tensorflow", "torch", "jax", "nsight"), False
)


class SettingsError(ValueError):
    """A setting cannot be used. The message names the key and the way out."""


def load(data: Mapping[str, Any]) -> Settings:
    """Pick the `dlbox_*` keys out of a host's data. A key set to None counts as unset."""
    values, problems = {}, []
    for key, given in data.items():
        spelling = as_spelt(key)
        name = spelling.removeprefix(PREFIX)
        if spelling.startswith(PREFIX) and given is not None:
            try:
                values[name] = value(name, given)
            except SettingsError as error:
                problems.append(str(error))
    if problems:
        raise SettingsError(" ".join(problems))
    return Settings(**(values | _ABOVE_THE_DRIVER if values.get("cuda") is False else values))


def as_spelt(key: object) -> str:
    """A key of a host's data in dlbox's own spelling."""
    return str(key).strip().lower().replace("-", "_")


def is_managed(data: Mapping[str, Any]) -> bool:
    """Whether a host with this data may be changed. It raises SettingsError if dlbox_manage cannot be understood."""
    return load({key: one for key, one in data.items() if as_spelt(key) == "dlbox_manage"}).manage


def value(name: str, given: Any) -> Any:
    """Read and validate one setting, or a function's argument that stands for it. Raises SettingsError."""
    if name not in Settings.__annotations__:
        near = difflib.get_close_matches(name, Settings.__annotations__, n=1, cutoff=0.4)
        raise SettingsError(f"{PREFIX}{name} is not a setting." + (f" Did you mean {PREFIX}{near[0]}?" if near else ""))
    takes_a_list = getattr(Settings, name, None) == ()
    if not takes_a_list:
        return _read(name, given)
    return tuple(_read(name, "None" if item is None else item) for item in _items(name, given))


def _items(name: str, given: Any) -> Sequence[Any]:
    """
    The items of a list, or a single value as the only item. Text is split at commas, or at the pattern that follows
    the reader in its field's `Annotated` type.
    """
    if isinstance(given, str):
        annotations = Settings.__annotations__[name].__metadata__
        return re.split(annotations[1] if len(annotations) > 1 else ",", given)
    return given if isinstance(given, list | tuple) else [given]


def _read(name: str, given: Any) -> Any:
    """Pass a value to the reader that is named in its field's `Annotated` type."""
    try:
        return None if given is None else Settings.__annotations__[name].__metadata__[0](given)
    except ValueError as error:
        cause, shown = str(error), without_passwords(repr(given))
        raise SettingsError(f"{PREFIX}{name} is {shown}, but {cause}{'' if cause.endswith('?') else '.'}") from None
