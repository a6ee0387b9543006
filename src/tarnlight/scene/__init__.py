"""What users write: typed descriptions, their limits, and TOML."""
