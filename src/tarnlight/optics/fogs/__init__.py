"""Media that absorb, scatter and glow: a scene's `media`, its clouds, and what is suspended in its water."""
