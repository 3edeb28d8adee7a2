"""How long a plan will take: the arithmetic that is left, at the speed of timed runs."""
