"""The transport to a host, and the shell that runs there. Every script is a static file that takes arguments."""
