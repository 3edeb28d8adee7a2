"""The time and the memory that a plan needs, from counts on the `meta` device and timed runs."""
