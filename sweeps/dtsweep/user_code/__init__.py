"""What a user's code depends on as it runs, and giving every run the same start in it."""
