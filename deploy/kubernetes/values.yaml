# The name of a bundled profile.
deploy: piper
# Or the text of a deploy file, which wins: --set-file deployFile=my.yaml
deployFile: ""
# Overrides the deploy file's model: a hub id, or a folder on the models claim.
model: ""

images:
  # Where you pushed legato-gateway, legato-talker and legato-code2wav, ending in a slash.
  prefix: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Names of Secrets that you have made.
secrets:
  # Key `token`. Without one, the chart makes the token and keeps it across upgrades.
  stageToken: ""
  # Key `api-key`. Without one, the gateway asks for no key.
  apiKey: ""
  # A kubernetes.io/tls Secret, for both gRPC and HTTP.
  tls: ""
  # Key `token`, for private models on the Hugging Face Hub.
  hubToken: ""

# Longer than the 20 s that a service may take to drain, plus the gateway's 5 s before it starts to.
terminationGracePeriodSeconds: 40

service:
  type: ClusterIP
  grpcPort: 50051
  httpPort: 8000
  annotations: {}

voices:
  existingClaim: ""
  size: 10Gi
  storageClass: ""
  # More than one gateway needs ReadWriteMany.
  accessMode: ReadWriteOnce

models:
  # A claim that the stages share as their download cache. Without one, each new pod downloads the model.
  existingClaim: ""
  # That claim's. With ReadWriteOnce, both stages must run on one node, and a lone replica stops for an upgrade.
  accessMode: ReadWriteOnce

gateway:
  replicas: 1
  # A new pod takes traffic once every model and voice has loaded. If false, once any model has.
  waitForEveryModel: true
  tag: ""
  resources:
    requests: {cpu: 500m, memory: 256Mi}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 8
    cpuPercent: 60
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

talker:
  replicas: 1
  tag: ""
  # For each pod. 0 runs it on the CPU; above 1 is for tensor_parallel_size.
  gpus: 0
  # `nvidia` where that is not the default runtime, as on k3s.
  runtimeClassName: ""
  resources:
    requests: {cpu: "2", memory: 512Mi}
  autoscaling:
    # Needs an adapter that serves legato_stage_load to the custom metrics API.
    enabled: false
    minReplicas: 1
    maxReplicas: 8
    load: 600m
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

code2wav:
  replicas: 1
  tag: ""
  gpus: 0
  runtimeClassName: ""
  resources:
    requests: {cpu: "2", memory: 512Mi}
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 8
    load: 600m
  env: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Stages for each entry of the deploy file's `models`, such as `quick: {code2wav: {replicas: 2}}`.
# An entry's `talker` and `code2wav` take the keys above, and start from the defaults below.
furtherModels: {}
furtherModelDefaults:
  replicas: 1
  gpus: 0
  resources:
    requests: {cpu: "2", memory: 512Mi}
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 8
    load: 600m
