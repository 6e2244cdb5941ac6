# shellcheck shell=bash
# etcd, the API server, the controller manager and the scheduler, on a private network.

# rustls refuses a server that presents a CA certificate as its own, so there are two.
write_certificates() {
  local request=(openssl req -x509 -newkey rsa:2048 -nodes -days 30)
  {
    "${request[@]}" -subj /CN=lab -keyout "$state/ca.key" -out "$state/ca.crt" &&
      "${request[@]}" -subj /CN=apiserver -keyout "$state/tls.key" -out "$state/tls.crt" \
        -CA "$state/ca.crt" -CAkey "$state/ca.key" \
        -addext "subjectAltName=IP:$api" -addext basicConstraints=CA:FALSE
  } 2>"$state/openssl.log" || give_up "openssl failed (3.0 or later is needed)" "$state/openssl.log"
}

# add_user FILE_NAME USER GROUP
add_user() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,$2,$2,$3" >>"$state/tokens.csv"
  install -m 600 /dev/stdin "$state/$1.conf" <<YAML
apiVersion: v1
kind: Config
current-context: lab
clusters: [{name: lab, cluster: {server: "https://$api", certificate-authority: $state/ca.crt}}]
users: [{name: $1, user: {token: "$token"}}]
contexts: [{name: lab, context: {cluster: lab, user: $1}}]
YAML
}

# Records the calls of service accounts outside kube-system, so that tests can see what bailiff did.
write_audit_policy() {
  cat >"$state/audit.yaml" <<YAML
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, userGroups: ["system:serviceaccounts:kube-system"]}
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
YAML
}

# As on GKE, a pod of a critical class is admitted only where a quota names that class.
write_admission_config() {
  cat >"$state/admission.yaml" <<YAML
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes:
            - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
YAML
}

component() { daemon "$1" nsenter --net="/run/netns/$name" "$@"; }

etcd=http://127.0.0.1:2379

# start_control_plane NODE_NAME...
start_control_plane() {
  local node
  ip netns add "$name"
  ip -netns "$name" -batch - <<IP
link set lo up
link add br0 up address 02:00:0a:60:00:01 type bridge
address add $api/24 dev br0
IP
  write_certificates
  write_audit_policy
  write_admission_config
  add_user admin admin system:masters
  for node in "$@"; do add_user "$node" "system:node:$node" system:nodes; done

  component etcd --data-dir "$state/etcd" --unsafe-no-fsync --listen-peer-urls http://127.0.0.1:2380 \
    --listen-client-urls "$etcd" --advertise-client-urls "$etcd"
  start_api_server
  component kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
    --secure-port 0 --root-ca-file "$state/ca.crt" \
    --service-account-private-key-file "$state/ca.key"
  component kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
}

start_api_server() {
  ! alive kube-apiserver || return 0
  # WatchList is off because conda-forge's etcd 3.4.16 cannot serve streaming lists.
  component kube-apiserver --etcd-servers "$etcd" --feature-gates WatchList=false \
    --advertise-address "$api" --secure-port 443 --service-cluster-ip-range 10.96.0.0/26 \
    --tls-cert-file "$state/tls.crt" --tls-private-key-file "$state/tls.key" \
    --token-auth-file "$state/tokens.csv" --authorization-mode Node,RBAC \
    --enable-admission-plugins NodeRestriction --allow-privileged \
    --admission-control-config-file "$state/admission.yaml" \
    --audit-policy-file "$state/audit.yaml" --audit-log-path "$state/audit.log" \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$state/ca.key" --service-account-signing-key-file "$state/ca.key" \
    --kubelet-preferred-address-types InternalIP
  await "the API server" "$state/kube-apiserver.log" in_lab kubectl get --raw /readyz
}
