"""The guest test suite: many cases to a boot, each checked against the device's counts."""
