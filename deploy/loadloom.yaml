# Loadloom as a second scheduler. Set the image to one built from the Dockerfile beside this file.
apiVersion: v1
kind: Namespace
metadata:
  name: loadloom
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: loadloom, namespace: loadloom}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: loadloom}
rules:
  - {apiGroups: [""], resources: [nodes, pods, namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  # To say why a pod waits or is evicted.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # To preempt pods, and to give up a gang that stays half bound.
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  # To place pods near their volumes, and to choose the volume or the node for a claim that waits for its first consumer.
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch, patch]}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities]
    verbs: [list, watch]
  # For gangs. A cluster need not have these kinds.
  - {apiGroups: [scheduling.k8s.io], resources: [podgroups, workloads], verbs: [list, watch]}
  - {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [list, watch]}
  # Without this, loads come from requests.
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: loadloom}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: loadloom}
subjects: [{kind: ServiceAccount, name: loadloom, namespace: loadloom}]
---
# The lease is made here, since the right to create one cannot be limited to a name.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: leader, namespace: loadloom}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leader, namespace: loadloom}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [leader], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leader, namespace: loadloom}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader}
subjects: [{kind: ServiceAccount, name: loadloom, namespace: loadloom}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: loadloom, namespace: loadloom}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: loadloom}
  template:
    metadata:
      labels: {app.kubernetes.io/name: loadloom}
    spec:
      serviceAccountName: loadloom
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: loadloom}
      containers:
        - name: scheduler
          image: registry.example/loadloom:0.1.0
          # The kubelet's probes come from outside the pod, so it listens on more than loopback.
          args: [schedule-pods, --lease=loadloom/leader, "--listen=0.0.0.0:10261"]
          ports: [{name: metrics, containerPort: 10261}]
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
