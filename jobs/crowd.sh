#!/bin/sh
# Submits `raysad crowd`, with these arguments, to the cluster at RAY_API_SERVER_ADDRESS.
cd "$(dirname "$0")/.." && exec ray job submit --runtime-env jobs/runtime-env.yaml -- python -m raysad crowd "$@"
