# Machines that you already have, with Docker and SSH: ray up clusters/machines.yaml
cluster_name: raysad
min_workers: 2
max_workers: 2
provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]
auth:
  ssh_user: ubuntu
docker:
  image: REGISTRY/raysad:0.1.0  # built from clusters/Dockerfile, which pins Ray
  container_name: raysad
# Make it first: ray get-auth-token --generate
file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token
# Empty, as Ray's defaults would install another Ray over the image's.
setup_commands: []
head_setup_commands: []
# The dashboard is on loopback: `ray dashboard FILE` reaches it through SSH.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_AUTH_MODE=token ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
