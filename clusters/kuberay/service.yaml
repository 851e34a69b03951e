# The service. First: kubectl create secret generic raysad-api --from-literal=token=...
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: raysad-service
spec:
  serveConfigV2: |
    http_options: {host: 0.0.0.0, port: 8000}
    applications:
      - name: raysad
        import_path: raysad.distributed.serve:build
        runtime_env:
          env_vars:  # as in ../serve.yaml
            RAY_SERVE_USE_GRPC_BY_DEFAULT: "1"
            RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH: "1073741824"
        args: {min_replicas: 2, max_replicas: 24}
        deployments:
          - name: Ingress
            num_replicas: 2
            user_config: {model: "s3://bucket/model"}
  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      serviceType: ClusterIP  # reach the dashboard with kubectl port-forward
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: REGISTRY/raysad:0.1.0
              resources:
                limits: {cpu: 4, memory: 16Gi}
              env:
                - name: RAYSAD_API_TOKEN
                  valueFrom: {secretKeyRef: {name: raysad-api, key: token}}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: REGISTRY/raysad:0.1.0
                resources:
                  limits: {cpu: 4, memory: 8Gi}
                env:
                  - name: RAYSAD_API_TOKEN
                    valueFrom: {secretKeyRef: {name: raysad-api, key: token}}
