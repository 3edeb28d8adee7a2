# An autoscaling cluster for dtsweep under KubeRay. It has not been tried.
# YOUR_IMAGE needs dtsweep and ray[default]. Only the head mounts a disk, for results and data.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: dtsweep
spec:
  rayVersion: "2.61.0"  # That of YOUR_IMAGE.
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # The head runs the driver, and no trials.
    template:
      spec:
        securityContext:
          fsGroup: 100  # The group of YOUR_IMAGE's user, which may then write to the volume.
        containers:
          - name: head
            image: YOUR_IMAGE
            env:
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
            resources:
              limits: {cpu: "2", memory: 16Gi}
            volumeMounts:
              - {name: store, mountPath: /srv}
        volumes:
          - name: store
            persistentVolumeClaim: {claimName: dtsweep}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: YOUR_IMAGE
              resources:
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
