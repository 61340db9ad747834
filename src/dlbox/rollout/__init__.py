"""A round of updates over the fleet, canaries first."""
