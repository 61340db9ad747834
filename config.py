"""pyinfra reads this file before it connects to any host."""

from dlbox.connections import use_safe_defaults

# Without this, pyinfra trusts any host key that it has not seen, whatever ~/.ssh/config says.
use_safe_defaults()
