# serve deploy clusters/serve.yaml
proxy_location: EveryNode
http_options:
  # For 0.0.0.0, set RAYSAD_API_TOKEN on the nodes. Without it, only loopback is answered.
  host: 127.0.0.1
  port: 8000
logging_config:
  enable_access_log: false
applications:
  - name: raysad
    import_path: raysad.distributed.serve:build
    runtime_env:
      env_vars:  # calls over gRPC are cheaper, but by default take only 4 MiB
        RAY_SERVE_USE_GRPC_BY_DEFAULT: "1"
        RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: "1073741824"
    args:
      min_replicas: 1
      max_replicas: 8
      gpu_share: 0  # 0.25 puts four scoring replicas on each GPU
    deployments:
      - name: Ingress
        num_replicas: 1
        # To replace the model, change this and deploy again. Nothing restarts.
        user_config:
          model: s3://bucket/model
