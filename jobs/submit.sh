#!/bin/bash
# Submits the main job to Slurm, on 2 GPUs unless told otherwise, and leaves the result in out/.
#   jobs/submit.sh
#   jobs/submit.sh --gpus 16 --partition gpu --account physics
#   jobs/submit.sh --workers 32 --partition cpu
set -euo pipefail

[ $# -gt 0 ] || set -- --gpus 2
partonic submit "$(dirname "$0")/ttbar_jet.toml" --output out/ --time 30 "$@"
partonic status out/
