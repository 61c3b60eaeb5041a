package manifests

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// A kubernetes is a real control plane, and a node with a real kube-proxy in each zone.
type kubernetes struct {
	site
	kubeconfig string
}

func (s site) startKubernetes(t *testing.T) kubernetes {
	dir, home := t.TempDir(), s.Zones[0]
	file := func(name, content string) string { return harness.WriteFile(t, filepath.Join(dir, name), content) }
	token := harness.NewName("token")
	k := kubernetes{site: s, kubeconfig: file("kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://%s:6443", certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test`, zonenet.UncountedHost, token))}
	start := func(z *zonenet.Zone, name string, args ...string) *harness.Process {
		return harness.Command{Name: name, Args: slices.Concat(z.Prefix(), []string{tool(t, name)}, args)}.Start(t)
	}

	start(home, "etcd", "--data-dir", filepath.Join(dir, "etcd"))
	key := file("accounts.key", run(t, "openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1"))
	start(home, "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir="+dir,
		"--bind-address="+zonenet.UncountedHost, "--advertise-address="+zonenet.UncountedHost, "--service-cluster-ip-range=10.96.0.0/24",
		"--token-auth-file="+file("tokens.csv", token+",test,test,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-key-file="+key, "--service-account-signing-key-file="+key, "--service-account-issuer=https://issuer.test",
		// Later releases have these on: the pod's zone label from 1.35, and the policies from 1.36.
		"--feature-gates=PodTopologyLabelsAdmission=true,MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		"--disable-admission-plugins=TaintNodesByCondition")
	// Pods are admitted only if they meet the strictest Pod Security Standard.
	harness.Eventually(t, harness.Patience, "the API server is up", func() error {
		return harness.Command{Name: "kubectl", Args: k.command(t, "kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")}.
			Run(t.Context(), quietly{t})
	})

	alone := []string{"--kubeconfig", k.kubeconfig, "--leader-elect=false", "--secure-port=0"}
	start(home, "kube-controller-manager", append(alone, "--controllers=deployment,replicaset,endpointslice,disruption,serviceaccount,garbagecollector,job,horizontalpodautoscaling")...)
	start(home, "kube-scheduler", alone...)
	for _, z := range s.Zones {
		k.kubectl(t, "create", "--filename", file("node.yaml", fmt.Sprintf(`
apiVersion: v1
kind: Node
metadata: {name: %[1]s, labels: {topology.kubernetes.io/zone: %[1]s, kubernetes.io/hostname: %[1]s}}
status:
  addresses: [{type: InternalIP, address: %[2]s}]
  allocatable: {cpu: 8, memory: 16Gi, pods: 110}
  conditions: [{type: Ready, status: "True"}]`, z.Name, z.Address)))
		// The zeros keep it from changing limits that the whole kernel shares.
		start(z, "kube-proxy", "--kubeconfig", k.kubeconfig, "--hostname-override", string(z.Name), "--proxy-mode=nftables", "--oom-score-adj=0",
			"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	}
	return k
}

// quietly keeps the logs of routine commands out of a failed test's output.
type quietly struct{ testing.TB }

func (quietly) Failed() bool { return false }

func (k kubernetes) command(t *testing.T, name string, args ...string) []string {
	home := "HOME=" + filepath.Dir(k.kubeconfig)
	return slices.Concat(k.Zones[0].Prefix(), []string{"env", home, tool(t, name), "--kubeconfig", k.kubeconfig}, args)
}

// kubectl takes a warning, such as one of an unknown field, for a failure.
func (k kubernetes) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, k.command(t, "kubectl", append(args, "--warnings-as-errors")...)...)
}

func (k kubernetes) get(t *testing.T, object, jsonPath string) string {
	t.Helper()
	return strings.TrimSpace(k.kubectl(t, "get", object, "--output", "jsonpath="+jsonPath))
}
