"""Finding a target from text, and describing it in words."""
