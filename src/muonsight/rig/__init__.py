"""The rig itself: its alignment, resolution and performance, and a run checked against it."""
