# shellcheck shell=bash
# Fills a running cluster: the images, the chart, and the bucket `demo` with the example's files.

: "${root:?}" "${here:?}" "${build:?}" "${state:?}" "${deps:?}" "${nodes:?}"

# await WHAT COMMAND...: repeats the command until it succeeds.
await() {
  local deadline=$((SECONDS + 180)) output
  until output=$("${@:2}" 2>&1); do
    is_up || die "it ended: $(tail -n 3 "$state/logs/init.log")
The logs are in $state/logs"
    ((SECONDS < deadline)) || die "gave up waiting for $1: $output
The logs are in $state/logs"
    sleep 0.3
  done
}

# ctr_on NODE ARGUMENT...
ctr_on() {
  local pid
  pid=$(<"$state/pid")
  nsenter --target "$pid" --mount --pid="/proc/$pid/ns/pid_for_children" \
    /run/cluster/deps/debian/usr/bin/ctr --address "/run/cluster/node-$1.sock" --namespace k8s.io \
    "${@:2}"
}

# Loads image archives into every node, unless they are there already.
load_images() {
  local archive node digest stamp loads=()
  for archive in "$@"; do
    digest=$(sha256sum <"$archive")
    stamp=$state/run/${archive##*/}.loaded
    [[ ! -f $stamp || $(<"$stamp") != "$digest" ]] || continue
    for node in "${nodes[@]}"; do
      ctr_on "$node" images import - <"$archive" >/dev/null &
      loads[node]=$!
    done
    for node in "${nodes[@]}"; do wait "${loads[node]}" || die "node-$node refused $archive"; done
    echo "$digest" >"$stamp"
  done
}

# The values that give the jobs of every namespace MinIO's variables.
s3_values() {
  echo "jobDefaults: {podTemplate: {spec: {containers: [{name: worker, env: ["
  sed -E 's/([^=]*)=(.*)/  {name: \1, value: "\2"},/' "$state/run/s3.env"
  echo "  ]}]}}}"
}

install_chart() {
  local digest
  client kubectl apply --server-side --filename "$here/host/namespace.yaml" >/dev/null
  # The annotation restarts the operator when its image has changed under the same tag.
  digest=$(sha256sum <"$build/images/rankrun-operator.tar" | cut -c 1-64)
  s3_values | client helm upgrade --install rankrun "$root/charts/rankrun" \
    --namespace rankrun-system --values "$here/host/values.yaml" --values - \
    --set-string "podAnnotations.image-digest=$digest" >/dev/null
}

upload_example() (
  cd "$build/examples" || exit
  client s5cmd --log error run <<END
cp allreduce.so s3://demo/allreduce.so
cp in/*.npy s3://demo/in/
END
)

# install_all VARIANT...
install_all() {
  local node variant
  PYTHONPATH=$root/.dev python "$here/host/busybox.py" "$deps/debian" "$state/run/busybox.tar"
  for node in "${nodes[@]}"; do await "containerd on node-$node" ctr_on "$node" version; done
  load_images "$state/run/busybox.tar"
  for variant in "$@"; do load_images "$build/images/rankrun-$variant.tar"; done
  await "the API server" client kubectl get --raw /readyz
  await "the namespace default" client kubectl get namespace default
  install_chart
  await MinIO client bash -c 's5cmd ls | grep -q s3://demo || s5cmd mb s3://demo'
  upload_example
  await "the nodes" client kubectl wait --for=condition=Ready --timeout=5s "${nodes[@]/#/node/node-}"
  await "the operator" client kubectl rollout status deployment/rankrun \
    --namespace rankrun-system --timeout=5s
}
