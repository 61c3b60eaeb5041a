package manifests

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const (
	serviceName = "zoneproxy.default.svc.cluster.local"
	// gateways is the default: two in each zone.
	gateways = 6
)

func TestKubernetes(t *testing.T) {
	k := startSite(t).startKubernetes(t).newKubelet(t)
	k.defineCustomResources(t)
	t.Run("every option", k.testEveryOption)
	t.Run("sidecar", k.testSidecar)
	t.Run("component", k.testComponent)
	t.Run("injected", k.testInjected)
	t.Run("everything on", k.testEverythingOn)
	if !t.Run("install", k.testInstall) {
		return
	}
	t.Run("reload", k.testReload)
	t.Run("rollout", k.testRollout)
	t.Run("session affinity", k.testSessionAffinity)
	t.Run("zone lost", k.testZoneLost)
	t.Run("disruption budget", k.testDisruptionBudget)
	t.Run("load balancers", k.testLoadBalancers)
}

// validate has the API server check what the chart renders.
func (k kubernetes) validate(t *testing.T, values ...string) {
	k.kubectl(t, "apply", "--dry-run=server", "--server-side", "--force-conflicts", "--filename", fileWith(t, run(t, template(t, values...)...)))
}

func (k kubernetes) upgrade(t *testing.T, values ...string) {
	run(t, k.command(t, "helm", append([]string{"upgrade", "--install"}, chart(values...)...)...)...)
}

func (k *kubelet) uninstall(t *testing.T) {
	run(t, k.command(t, "helm", "uninstall", "zoneproxy", "--ignore-not-found")...)
	for _, p := range k.pods {
		p.signal(syscall.SIGKILL)
	}
	k.awaitReady(t, 0)
}

func (k *kubelet) testEveryOption(t *testing.T) {
	k.validate(t, "--values", fileWith(t, `
image: {tag: "1.2", pullSecrets: [pull]}
config: {sni-routing: true, advertise: "b{id}.kafka.test"}
service: {type: LoadBalancer, loadBalancerSourceRanges: [10.0.0.0/8]}
serviceAccount: {annotations: {eks.amazonaws.com/role-arn: role}}
secrets: [kafka.tls, kafka-login]
env: [{name: ZONEPROXY_SASL_PASSWORD, valueFrom: {secretKeyRef: {name: kafka-login, key: password}}}]
podAnnotations: {prometheus.io/port: "9080"}
podLabels: {team: data}
nodeSelector: {pool: network}
tolerations: [{key: pool, operator: Exists}]
priorityClassName: high`))
	k.validate(t, "--is-upgrade", "--set", "rollout.zonesInTurn=true,networkPolicy.enabled=true,image.pullSecrets={pull}")
}

// testInstall gives no zone rules: kube-proxy picks the client's zone's pod, whose own zone is then the client's.
func (k *kubelet) testInstall(t *testing.T) {
	k.validate(t)
	k.upgrade(t)
	k.awaitReady(t, gateways)
	k.requireLocalService(t, serviceName)
}

// awaitRoutes waits until each zone routes to its own pods, because connections stay where they went.
func (k *kubelet) awaitRoutes(t *testing.T) {
	t.Helper()
	k.await(t, "kube-proxy knows the pods", func() error {
		for _, p := range k.pods {
			if !strings.Contains(p.zone.Run(t, "", "nft", "list", "ruleset"), p.Address+":9092") {
				return fmt.Errorf("%s does not route to %s", p.zone.Name, p.Address)
			}
		}
		return nil
	})
}

func (k *kubelet) requireLocalService(t *testing.T, name string) {
	t.Helper()
	k.awaitRoutes(t)
	k.Point(t, name, k.get(t, "service/zoneproxy", "{.spec.clusterIP}"))
	k.requireLocal(t, name+":9092", k.machineInEachZone(t)...)
}

func (k *kubelet) testReload(t *testing.T) {
	before := k.names()
	k.upgrade(t, "--set", "config.mode=observe")
	k.awaitLog(t, "zoneproxy", `"mode": "observe"`)
	if after := k.names(); !slices.Equal(before, after) {
		t.Errorf("the pods changed from %v to %v", before, after)
	}
}

func (k *kubelet) startLoad(t *testing.T, topic string) zonenet.Load {
	return k.Zones[1].NewMachine(t).StartLoad(t, serviceName+":9092", topic, zonenet.Library{Driver: harness.FranzGo{}})
}

// testRollout changes a setting that needs a restart, and checks that running clients end up in their zone.
func (k *kubelet) testRollout(t *testing.T) {
	topic := k.newTopic(t)
	load := k.startLoad(t, topic)
	load.Survive(t, "every pod replaced", func() {
		old := k.names()
		k.upgrade(t, "--set", "config.keyless-topics={clicks}")
		k.awaitReady(t, gateways, old...)
	})
	load.Verify(t)
	k.cluster.FeedWith(t, topic, zonenet.Evenly())
	k.RequireLocal(t, load.Readers...)
}

// testSessionAffinity shows why keyless producers need SNI routing: the affinity holds for each port by itself.
func (k *kubelet) testSessionAffinity(t *testing.T) {
	k.awaitRoutes(t)
	podsReached := func(port func(i int) int) (count int) {
		m := k.Zones[0].NewMachine(t)
		for i := range 40 {
			conn, err := m.Dial(t.Context(), "tcp", fmt.Sprintf("%s:%d", serviceName, port(i)))
			harness.Must(t, "dialling the Service", err)
			defer conn.Close()
		}
		for _, p := range k.pods {
			if p.Run(t, "", "ss", "--no-header", "--tcp", "--numeric", "dst", m.Address) != "" {
				count++
			}
		}
		return count
	}
	if count := podsReached(func(int) int { return 9092 }); count != 1 {
		t.Errorf("one port led to %d pods", count)
	}
	if count := podsReached(func(i int) int { return 19000 + i }); count != 2 {
		t.Errorf("the brokers' ports led to %d pods: the chart's warning is out of date", count)
	}
	if notes := run(t, k.command(t, "helm", "get", "notes", "zoneproxy")...); !strings.Contains(notes, "WARNING: keyless-topics") {
		t.Errorf("the notes do not warn of it:\n%s", notes)
	}
}

func (k *kubelet) testZoneLost(t *testing.T) {
	z, load := k.Zones[1], k.startLoad(t, k.newTopic(t))
	k.kubectl(t, "cordon", string(z.Name))
	load.Survive(t, "the zone's pods killed", func() {
		for _, name := range k.namesIn(z) {
			k.pods[name].signal(syscall.SIGKILL)
			k.remove(t, name)
		}
	})
	load.Verify(t)
	load.Readers[0].Stop()

	k.kubectl(t, "uncordon", string(z.Name))
	k.awaitReady(t, gateways)
	k.requireLocalService(t, serviceName)
}

// testDisruptionBudget evicts one pod in each of two zones, but may not take a zone's last.
func (k *kubelet) testDisruptionBudget(t *testing.T) {
	k.kubectl(t, "wait", "poddisruptionbudgets", "--all", "--for", "jsonpath={.status.disruptionsAllowed}=1", "--timeout", "2m")
	eviction := func(name string) []string {
		body := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, name)
		return k.command(t, "kubectl", "create", "--raw", "/api/v1/namespaces/default/pods/"+name+"/eviction",
			"--filename", harness.WriteFile(t, filepath.Join(t.TempDir(), "eviction.json"), body))
	}
	first, second := k.namesIn(k.Zones[0]), k.namesIn(k.Zones[1])
	run(t, eviction(first[0])...)
	run(t, eviction(second[0])...)
	requireRefusal(t, "disruption budget", eviction(first[1])...)
	k.awaitReady(t, gateways, first[0], second[0])
}

// testLoadBalancers has no cloud, so the balancer's name stands for the Service's cluster address.
func (k *kubelet) testLoadBalancers(t *testing.T) {
	const name = "kafka.example.com"
	for _, values := range []string{"values-nlb.yaml", "values-gke.yaml"} {
		t.Run(values, func(t *testing.T) {
			k.uninstall(t)
			args := []string{"--values", inRepository(chartPath + "/" + values), "--set", "config.advertise=" + name, "--set", "replicasPerZone=1"}
			k.validate(t, args...)
			k.upgrade(t, args...)
			k.awaitReady(t, len(k.Zones))
			k.requireLocalService(t, name)
			if values == "values-nlb.yaml" {
				k.testZonesInTurn(t, args)
			}
		})
	}
}
