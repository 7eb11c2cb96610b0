# Three replicas on your own Postgres. Build deploy/Dockerfile and push the image to your registry. Set `image` below
# and `public_url` in config.yaml, put the database's URL in a file `database-url`, and add your own Ingress. Then:
#
#   kubectl create secret generic sayso --from-file=SAYSO_DATABASE=database-url \
#     --from-file=SAYSO_SECRET_KEY=<(openssl rand -hex 32) --from-file=SAYSO_AGENT_KEY=<(openssl rand -hex 32)
#   kubectl apply -f deploy/kubernetes/
#   kubectl exec sayso-0 -- sayso link --config /etc/sayso/sayso.toml
#
# Back up the Secret, and copy /var/lib/sayso/audit-head.json out of the cluster from time to time. After changing the
# Secret or the ConfigMap, run `kubectl rollout restart statefulset/sayso`. To go back to an earlier configuration, also
# run `sayso reload` in the first pod that has it, which is not ready until then.

# A StatefulSet for one file's sake: the audit head in SAYSO_HOME. It shows that the trail's end was cut only if it
# outlives the pod, so each replica keeps its own on a small volume.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sayso
spec:
  replicas: 3
  serviceName: sayso-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: sayso}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sayso}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sayso}
      containers:
        - name: gate
          image: sayso:0.2.0
          envFrom:
            - secretRef: {name: sayso}
          ports:
            - {name: http, containerPort: 8470}
          startupProbe: # the port opens only after the migrations
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe: # ignores the database, whose absence no restart would fix
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop: # keeps serving until the Service has stopped sending calls here
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/sayso, readOnly: true}
            - {name: home, mountPath: /var/lib/sayso}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: sayso}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sayso
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: sayso}
