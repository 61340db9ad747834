"""Compare what the steps declare with a host, and then show it, or apply and journal it."""
