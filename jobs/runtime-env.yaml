# Sends this checkout's raysad with the job. Its dependencies are in the nodes' image.
working_dir: .
excludes: ["/*", "!/raysad", "!/benchmarks"]
env_vars:
  RAY_USAGE_STATS_ENABLED: "0"
  PYTHONUNBUFFERED: "1"
