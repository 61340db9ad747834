"""The two right outcomes for a host with a fault."""


def heals(lab, box, *codes):
    found = lab.doctor(box)
    assert set(codes) <= found.keys(), found
    run = lab.converge(box)
    assert "Still needed" not in run.log.replace("Still needed Driver", ""), run.log
    return found


def is_reported(lab, box, code, severity="warning"):
    """It is not dlbox's to mend, so the deploy says the same and leaves it."""
    finding, before = lab.doctor(box)[code], box.disk()
    run = lab.deploy(box)
    assert finding["severity"] == severity and run.status == (severity == "error"), run.log
    assert finding["message"] in run.log.partition("--> Summary:")[2]
    assert box.disk() == before
    return finding["message"]
