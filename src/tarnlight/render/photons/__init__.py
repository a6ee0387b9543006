"""Light that reaches a rough surface through glass or water, or off a mirror, traced from its source."""
