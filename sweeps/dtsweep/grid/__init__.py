"""From a spec's arms and axes to checked cells with named runs, and the jobs that they lack."""
