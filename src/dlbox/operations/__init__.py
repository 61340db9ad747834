"""The ways of changing a host that stock pyinfra lacks. Each gives `Change`s, which a `Shell` applies."""
