"""What training and tests record about a run. Reading it needs no torch."""
