"""The parts of the console node."""
