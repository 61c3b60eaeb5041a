package manifests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const componentPath = "deploy/kustomize/sidecars"

// requireLocalSidecars reads through the address that the application is given in this variable.
func (k *kubelet) requireLocalSidecars(t *testing.T, variable string) {
	t.Helper()
	pod := k.pods[k.names()[0]]
	k.requireLocal(t, rest(t, strings.Join(pod.environment(t, pod.Spec.Containers[0]), "\n"), variable+"="), k.machines()...)
}

func (k *kubelet) testSidecar(t *testing.T) {
	manifest := inRepository("deploy/sidecar/sidecar.yaml")
	k.kubectl(t, "apply", "--filename", manifest)
	k.awaitReady(t, 3)
	for name, p := range k.pods {
		requireEqual(t, name, p.environment(t, p.proxy("zoneproxy").container), "ZONEPROXY_ZONE="+string(p.zone.Name))
	}
	k.requireLocalSidecars(t, "KAFKA_BOOTSTRAP_SERVERS")
	k.kubectl(t, "delete", "--filename", manifest, "--wait=false")
	k.awaitReady(t, 0)
}

// testInjected has no rules, so each sidecar must learn its zone from the node that the scheduler chose.
func (k *kubelet) testInjected(t *testing.T) {
	k.kubectl(t, "create", "secret", "generic", "logs-login", "--from-literal", "password="+zonenet.Password)
	values := []string{"--values", fileWith(t, injector), "--set", "gateways.enabled=false,podMonitor.enabled=true"}
	k.upgrade(t, values...)
	defer k.uninstall(t)
	k.awaitInjection(t)
	for _, z := range k.Zones {
		pod := podText{name: string(z.Name), metadata: "labels: {" + wantsBoth + "}", spec: fmt.Sprintf("nodeSelector: {kubernetes.io/hostname: %s}", z.Name)}
		k.kubectl(t, "create", "--filename", pod.file(t))
	}
	defer k.kubectl(t, "delete", "pods", "--all", "--wait=false")
	k.awaitReady(t, len(k.Zones))
	k.requireLocalSidecars(t, "ORDERS_BROKERS")
	k.requireLocalSidecars(t, "LOGS_BROKERS")
	k.requireScraped(t, "zoneproxy-sidecars-orders", len(k.Zones))
	k.requireScraped(t, "zoneproxy-sidecars-logs", len(k.Zones))

	k.upgrade(t, append(values, "--set", "sidecars.clusters.logs.config.mode=bypass")...)
	k.kubectl(t, "annotate", "pods", "--all-namespaces", "--selector", "sidecar.zoneproxy/logs=true", "--overwrite",
		"config.zoneproxy/logs="+k.get(t, "configmap/zoneproxy-sidecars", "{.data.logs}"))
	k.awaitLog(t, "zoneproxy-logs", `"mode": "bypass"`)
}

func TestComponentIsUpToDate(t *testing.T) {
	want := run(t, tool(t, "helm"), "template", inRepository(chartPath), "--values", inRepository(componentPath+"/values.yaml"),
		"--set", "sidecars.kustomize=true", "--show-only", "templates/kustomization.yaml")
	if read(t, componentPath+"/kustomization.yaml") != want {
		t.Errorf("%s/kustomization.yaml is out of date: docs/kubernetes.md has the command", componentPath)
	}
}

// testComponent takes the zone label off the nodes, so that pods are not told it, as on an older cluster.
func (k *kubelet) testComponent(t *testing.T) {
	k.kubectl(t, "label", "nodes", "--all", "topology.kubernetes.io/zone-")
	for _, z := range k.Zones {
		defer k.kubectl(t, "label", "node", string(z.Name), "topology.kubernetes.io/zone="+string(z.Name))
	}
	dir := t.TempDir()
	harness.Must(t, "copying the component", os.CopyFS(filepath.Join(dir, "sidecars"), os.DirFS(inRepository(componentPath))))
	harness.WriteFile(t, filepath.Join(dir, "kustomization.yaml"), "resources: [workloads.yaml]\ncomponents: [sidecars]")
	harness.WriteFile(t, filepath.Join(dir, "workloads.yaml"), fmt.Sprintf(`
{apiVersion: apps/v1, kind: Deployment, metadata: {name: labelled, labels: {%[1]s}}, spec: {replicas: 3, selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {%[2]s}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: unlabelled}, spec: {replicas: 0, selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}, spec: {%[2]s}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly, labels: {%[1]s}}, spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, %[2]s}}}}}}`,
		wantsOrders, "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}, containers: [{name: app, image: app, "+
			"env: [{name: OTHER_KAFKA_BOOTSTRAP_SERVERS, value: other}], securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]"))
	k.kubectl(t, "apply", "--kustomize", dir)
	for _, tc := range []struct{ object, path, want string }{
		{"cronjob/nightly", "{.spec.jobTemplate.spec.template.spec.initContainers[*].name} {..containers[0].env[*].value}", "zoneproxy-orders other 127.0.0.1:19000"},
		{"deployment/unlabelled", "{..initContainers} {..containers[0].env[*].value}", "other"},
	} {
		requireEqual(t, tc.object, strings.Fields(k.get(t, tc.object, tc.path)), strings.Fields(tc.want)...)
	}
	k.awaitReady(t, 3)
	k.requireLocalSidecars(t, "KAFKA_BOOTSTRAP_SERVERS")
	k.kubectl(t, "delete", "--kustomize", dir, "--wait=false")
	k.awaitReady(t, 0)
}
