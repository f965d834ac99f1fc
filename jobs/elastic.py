"""A scan over the top mass on an elastic Slurm cluster. Run it on a login node: python jobs/elastic.py"""

from pathlib import Path

from distributed import Client

import partonic

job = partonic.Job.load(Path(__file__).with_name("ttbar.toml"))

# Add partition="..." and account="..." if your site needs them. On a CPU partition, say workers= for gpus=.
with partonic.slurm_cluster(gpus=2, time="0:30:00") as cluster, Client(cluster) as client:
    for mass in (172, 173, 174):
        result = partonic.run(job.replace(parameters={"MT": mass}), client, f"out/mass-{mass}")
        print(f"{mass} GeV: {result.cross_section:.2f} +- {result.error:.2f} pb")
