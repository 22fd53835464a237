"""The hit table, and reading it from the layouts and formats that people have."""
