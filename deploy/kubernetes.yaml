# The bot, beside a Ray cluster. Set the image and --ray-address below, then:
#
#   magpie bot setup --public-url https://magpie.example.com
#   kubectl create secret generic magpie-env --from-env-file=magpie-app/magpie.env
#   kubectl create secret generic magpie-key --from-file=magpie-app/private-key.pem
#   kubectl apply --filename deploy/kubernetes.yaml
#
# Add RAY_AUTH_TOKEN to magpie.env if the cluster has one. Point an Ingress with
# TLS at the Service, for /webhook and /runs/. Use a namespace other than Ray's,
# whose pods run pull requests and must not be able to read these Secrets.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: magpie
spec:
  serviceName: magpie
  replicas: 1 # the database has one owner
  selector:
    matchLabels: {app.kubernetes.io/name: magpie}
  template:
    metadata:
      labels: {app.kubernetes.io/name: magpie}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true # the pause container then reaps orphans
      terminationGracePeriodSeconds: 90 # more than --drain
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bot
          image: magpie:local # built from the repository's Dockerfile
          args:
            - bot
            - --data-dir=/data/magpie
            - --ray-address=http://raycluster-head-svc.ray:8265
          envFrom:
            - secretRef: {name: magpie-env}
          env:
            - {name: MAGPIE_PRIVATE_KEY_FILE, value: /key/private-key.pem}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi} # git's share grows with the repositories
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: key, mountPath: /key, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: key
          secret: {secretName: magpie-key, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: magpie
spec:
  selector: {app.kubernetes.io/name: magpie}
  ports:
    - {name: http, port: 80, targetPort: http}
