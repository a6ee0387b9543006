"""Ray queues, and the one tracer over all geometry."""
