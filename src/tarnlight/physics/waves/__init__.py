"""Water whose surface is a height, as a sum of waves."""
