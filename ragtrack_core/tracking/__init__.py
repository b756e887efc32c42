"""The loop around the network: crops, references, state and recovery."""
