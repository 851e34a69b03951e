# One training run, on a cluster that lasts only as long as it does.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: raysad-job
spec:
  entrypoint: python -m raysad train s3://bucket/poses --out s3://bucket/model --workers 8 --gpu --resume
  shutdownAfterJobFinishes: true
  rayClusterSpec:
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
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: REGISTRY/raysad:0.1.0
                resources:
                  limits: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}
