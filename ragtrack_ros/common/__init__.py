"""What every node uses."""
