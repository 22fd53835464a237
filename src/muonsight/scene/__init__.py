"""The detector, the volume to image and the objects in it."""
