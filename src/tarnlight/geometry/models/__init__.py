"""Models on the device: their hierarchies, their levels of detail, their motion, and the walk of a ray."""
