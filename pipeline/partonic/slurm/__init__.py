"""Runs on Slurm: one batch job (`submission`, `allocation`), or a cluster of one-worker jobs (`elastic`)."""
