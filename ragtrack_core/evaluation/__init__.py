"""Running trackers over recordings, scoring them and reporting."""
