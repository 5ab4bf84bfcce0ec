# shellcheck shell=bash
# The keys of a new cluster, and the variables through which clients use them.

: "${state:?}" "${deps:?}" "${network:?}" "${api_server:?}" "${api_service_address:?}" "${s3_port:?}"

write_credentials() (
  local token
  umask 077
  cd "$state/run" || exit
  openssl ecparam -name prime256v1 -genkey -noout -out tls.key
  openssl req -x509 -days 365 -subj /CN=rankrun-test -key tls.key -out tls.crt \
    -addext "subjectAltName=IP:$network.1,IP:$api_service_address"
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  cat >kubeconfig <<END
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "$api_server", certificate-authority: tls.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
current-context: test
END
  cat >s3.env <<END
AWS_ENDPOINT_URL=http://$network.1:$s3_port
AWS_REGION=us-east-1
AWS_EC2_METADATA_DISABLED=true
AWS_ACCESS_KEY_ID=AK$(openssl rand -hex 9)
AWS_SECRET_ACCESS_KEY=$(openssl rand -hex 20)
END
)

# Replaces this process with a command in the cluster's network. The caller's own clusters, cloud
# accounts and proxies are out of reach there, so their variables are dropped.
exec_as_client() {
  unset "${!AWS_@}" "${!HELM_@}" {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
  set -a
  # shellcheck source=/dev/null
  source "$state/run/s3.env"
  set +a
  export S3_ENDPOINT_URL=$AWS_ENDPOINT_URL
  export KUBECONFIG=$state/run/kubeconfig KUBECACHEDIR=$state/run/kubectl-cache
  PATH=$deps/cluster/bin:$PATH
  exec nsenter --target "$(<"$state/pid")" --net -- "$@"
}

client() { (exec_as_client "$@"); }
