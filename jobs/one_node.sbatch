#!/bin/bash
# A batch script of your own needs nothing but `partonic run` on one node, which uses every GPU it is given.
# From the root of the checkout: sbatch jobs/one_node.sbatch. Submitting it again resumes the run.
#SBATCH --job-name=partonic
#SBATCH --nodes=1
#SBATCH --gpus=2
#SBATCH --cpus-per-gpu=4
#SBATCH --mem-per-gpu=6G
#SBATCH --time=30
#SBATCH --requeue

exec partonic run jobs/ttbar_jet.toml --output out/
