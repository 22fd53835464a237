"""What every stage runs on: kernels, threads, the cluster, progress, errors and safe writing."""
