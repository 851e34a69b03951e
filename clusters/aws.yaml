# GPU workers on AWS, started as jobs ask for them: ray up clusters/aws.yaml
cluster_name: raysad
max_workers: 8
idle_timeout_minutes: 10
provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it runs drivers, not workers
    node_config:
      InstanceType: m6i.2xlarge
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g6.xlarge
      BlockDeviceMappings: *disk
      # Workers write checkpoints, so their role needs the bucket. Ray makes this one for the head.
      IamInstanceProfile: {Name: ray-autoscaler-v1}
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
