"""Running a sweep as a Slurm job that queues itself again until the sweep is finished.

`script` writes and submits it. `batch` is what the job runs, and `node` what each node does.
"""
