"""Frozen records that describe a host, by subject. They hold no logic that reads or changes one."""
