# Written by `./dev manifests` from charts/rankrun. Change the chart, not this file.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rankrun
  namespace: "rankrun-system"
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: Secret
metadata:
  name: rankrun
  namespace: "rankrun-system"
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rankrun
  namespace: "rankrun-system"
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
data:
  job-defaults.json: "{\"podTemplate\":{}}"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rankrun-system-rankrun-jobs
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [rankrun.dev], resources: [rankjobs], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [rankrun.dev], resources: [rankpools], verbs: [list, watch]}
  - {apiGroups: [rankrun.dev], resources: [rankjobs/status, rankpools/status], verbs: [update]}
  - apiGroups: [rankrun.dev]
    resources: [rankjobs/finalizers, rankpools/finalizers]
    verbs: [update]
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [delete]}
  - {apiGroups: [scheduling.x-k8s.io], resources: [podgroups], verbs: [create, deletecollection]}
  - {apiGroups: [scheduling.k8s.io], resources: [podgroups], verbs: [create, deletecollection]}
  - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [create, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rankrun-system-rankrun-view
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [rankrun.dev]
    resources: [rankjobs, rankjobs/status, rankpools, rankpools/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rankrun-system-rankrun-edit
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [rankrun.dev]
    resources: [rankjobs, rankpools]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rankrun-system-rankrun-jobs
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rankrun-system-rankrun-jobs}
subjects:
  - {kind: ServiceAccount, name: rankrun, namespace: "rankrun-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rankrun
  namespace: "rankrun-system"
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [rankrun], verbs: [get, update]}
  - {apiGroups: [""], resources: [services], resourceNames: [rankrun], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [rankrun]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rankrun
  namespace: "rankrun-system"
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rankrun}
subjects:
  - {kind: ServiceAccount, name: rankrun, namespace: "rankrun-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: rankrun
  namespace: "rankrun-system"
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
  ports:
    - {name: workers, port: 8081, targetPort: workers}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rankrun
  namespace: "rankrun-system"
  labels:
    app.kubernetes.io/name: rankrun
    app.kubernetes.io/instance: "rankrun"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rankrun
      app.kubernetes.io/instance: "rankrun"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: rankrun
        app.kubernetes.io/name: rankrun
        app.kubernetes.io/version: 0.1.0
      annotations:
        checksum/job-defaults: "fb84f9a3eb6532eefeac07b8278cf4ca10dc640d7d897ce7e7f9e70dd02d5025"
    spec:
      serviceAccountName: rankrun
      enableServiceLinks: false
      nodeSelector: {"kubernetes.io/arch":"amd64"}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rankrun
              app.kubernetes.io/instance: "rankrun"
      containers:
        - name: operator
          image: "localhost/rankrun-operator:0.1.0"
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - --worker-image=localhost/rankrun-{variant}:0.1.0
            - --worker-image-pull-policy=IfNotPresent
            - --service=rankrun
            - --key-secret=rankrun
            - --lease-name=rankrun
            - --job-defaults=/etc/rankrun/job-defaults.json
            - --log-level=info
          ports:
            - {name: workers, containerPort: 8081}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 10
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: job-defaults, mountPath: /etc/rankrun, readOnly: true}
      volumes:
        - name: job-defaults
          configMap:
            name: rankrun
