"""The two right outcomes for a host with a fault: a deploy heals it, or reports it and leaves it."""

import re

# A deploy may leave a reboot to do, and a branch whose support has ended. It moves to another only when told to.
_LEFT_TO_A_PERSON = r"Driver [\d.]+ (is installed, but .*\. Reboot|is of branch \d+, for which .* support has ended)"


def heals(lab, box, *codes):
    """The doctor finds these codes, and one deploy mends them. Gives the findings from before the deploy."""
    found = lab.doctor(box)
    assert set(codes) <= found.keys(), found
    run = lab.converge(box)
    assert all(re.match(_LEFT_TO_A_PERSON, one) for one in re.findall("Still needed (.*)", run.log)), run.log
    return found


def is_reported(lab, box, code, severity="warning"):
    """It is not dlbox's to mend, so the deploy says the same and leaves it."""
    finding, before = lab.doctor(box)[code], box.disk()
    run = lab.deploy(box)
    assert finding["severity"] == severity and run.status == (severity == "error"), run.log
    assert finding["message"] in run.log.partition("--> Summary:")[2]
    assert box.disk() == before
    return finding["message"]
