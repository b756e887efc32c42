"""Tracking on live cameras: threads, recent frames and requests."""
