"""Bags, videos and dataset folders as frames."""
