"""Running a plan. Read `driver` first, then `dispatcher`, `tune`, `worker` and `store_writer`."""
