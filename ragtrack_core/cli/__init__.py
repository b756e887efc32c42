"""The `ragtrack` command: options in, core called, results out."""
