"""A mixed lab. Hosts are reached as `ssh NAME` would reach them; docs/reference/settings.md has the keys."""

# No settings: each gets the best stack for its cards, or keeps the one that it has.
desks = ["ws1", "ws2", "ws3"]

training = (
    ["train1", "train2"],
    {"dlbox_torch": True, "dlbox_driver": 580, "dlbox_cuda": "12.8"},
)

# An old project that needs its own versions.
legacy = [("titan", {"dlbox_tensorflow": "2.15", "dlbox_cuda_extra": ["11.8"]})]
