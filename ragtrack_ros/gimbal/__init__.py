"""The gimbals that the gimbal node can drive."""
