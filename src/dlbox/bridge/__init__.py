"""The engine as a pyinfra operation, and pyinfra's hosts as the engine's connections."""
