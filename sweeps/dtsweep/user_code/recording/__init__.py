"""Recording what a user's code imports, reads and writes while it runs."""
