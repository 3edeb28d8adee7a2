"""Which examples had a part in making a run, and which of a test's examples repeat them."""
