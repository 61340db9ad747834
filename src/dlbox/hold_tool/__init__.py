"""dlbox-hold, with which any user keeps a host's stack and uptime as they are. It runs on the host's own Python."""
