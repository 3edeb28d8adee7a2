"""Running a plan on Ray. `driver` leads, `dispatcher` hands out jobs, and `worker` does one."""
