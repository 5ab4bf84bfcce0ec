# shellcheck shell=bash
# The control plane and MinIO. They run in the folder that holds the credentials.

: "${network:?}" "${service_range:?}" "${s3_port:?}"

# The scheduler and the controllers give up if it is not ready within seconds of their start.
await_api_server() {
  until kubectl --kubeconfig kubeconfig get --raw /readyz &>/dev/null; do sleep 0.5; done
}

start_servers() {
  daemon etcd etcd --data-dir /run/cluster/etcd --logger zap --log-level warn

  # OwnerReferencesPermissionEnforcement makes the chart's RBAC meet its strictest reader.
  daemon kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --advertise-address "$network.1" --service-cluster-ip-range "$service_range" \
    --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv \
    --authorization-mode RBAC --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file tls.key --service-account-signing-key-file tls.key \
    --kubelet-client-certificate tls.crt --kubelet-client-key tls.key \
    --kubelet-preferred-address-types InternalIP

  # shellcheck source=/dev/null
  source s3.env
  MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY \
    MINIO_BROWSER=off MINIO_UPDATE=off \
    daemon minio minio server --quiet --address "$network.1:$s3_port" minio

  {
    await_api_server
    touch api-ready
    local common=(--kubeconfig kubeconfig --leader-elect=false --secure-port 0)
    daemon kube-scheduler kube-scheduler "${common[@]}"
    daemon kube-controller-manager kube-controller-manager "${common[@]}" \
      --root-ca-file tls.crt --flex-volume-plugin-dir /run/cluster/flex \
      --pvclaimbinder-sync-period 1s
    wait -n
  } &
}
