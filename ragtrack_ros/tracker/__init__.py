"""The parts of the tracker node."""
