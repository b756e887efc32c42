"""Checks of this machine: its install, and its GPU."""
