"""The `dlbox_*` settings: how typed values are read, and how bad ones are refused."""

import re

import pytest

from dlbox.settings import Settings, SettingsError, load
from shared import ROOT


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        *(("cuda", typed, "12.8") for typed in (12.8, "12.8", " 12.8 ", "12-8")),
        ("tensorflow", "v2.20.0", "2.20.0"),
        ("tensorflow", 2.19, "2.19"),
        ("tensorflow", "False", False),
        ("torch", "yes", True),
        ("driver", 570, "570"),
        ("driver_module", "Open", "open"),
        ("cudnn", 8.9, "8.9"),
        ("python", 3.10, "3.10"),
        ("cuda_extra", "11.8, 12.4", ("11.8", "12.4")),
        ("cuda_extra", 11.8, ("11.8",)),
        ("bazel_flags", "--linkopt=-Wl,-z,now, --config=nogcp", ("--linkopt=-Wl,-z,now", "--config=nogcp")),
        ("bazel_flags", "--linkopt=-Wl,--as-needed,--jobs=4", ("--linkopt=-Wl,--as-needed", "--jobs=4")),
        ("cuda_repo", "no", False),
        ("cuda_mirror", "http://mirror/cuda/", "http://mirror/cuda"),
    ],
)
def test_values_mean_what_people_mean(key, typed, meant):
    assert getattr(load({f"dlbox_{key}": typed, "ssh_user": "x"}), key) == meant


@pytest.mark.parametrize(
    ("key", "typed", "said"),
    [
        ("tensorflow", 2.20, "could be 2.2 or 2.20"),
        ("cudnn", 9.10, "could be 9.1 or 9.10"),
        ("tensorflw", "2.20", "Did you mean dlbox_tensorflow?"),
        ("driver_module", "opne", "Did you mean open?"),
        ("cuda", "12.8; reboot", "must be a version"),
        ("cuda", "latest", "must be a version"),
        ("cuda_repo", "maybe", "True or False"),
        ("proxy", 'http://me:secret@proxy/"; x', "'http://***@proxy"),
        ("compute_capabilities", {"10de:3340": "twelve"}, "must map PCI ids"),
    ],
)
def test_a_bad_value_names_its_key_and_the_way_out(key, typed, said):
    with pytest.raises(SettingsError) as caught:
        load({f"dlbox_{key}": typed})
    assert f"dlbox_{key}" in str(caught.value) and said in str(caught.value)


def test_the_manual_lists_exactly_the_settings():
    listed = re.findall(r"^\| `dlbox_(\w+)`", (ROOT / "docs/reference/settings.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(Settings.__annotations__)
