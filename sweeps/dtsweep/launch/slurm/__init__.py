"""Running a sweep as a Slurm job that queues itself again until the sweep is finished.

`script` writes and submits the job, `batch` is what it runs, and `node` starts Ray on each node.
"""
