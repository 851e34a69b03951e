"""Everything that runs on Ray. Nothing outside this package imports it."""

import os

# Ray reads these as it is imported.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.5")
os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")  # unused, and slow to start
os.environ.setdefault("RAY_AIR_NEW_OUTPUT", "0")  # else Tune prints paths that raysad deletes
os.environ.setdefault("RAY_SERVE_USE_GRPC_BY_DEFAULT", "1")  # cheaper than actor calls
os.environ.setdefault("RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH", str(2**30))  # else 4 MiB
