package manifests

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// injector has two clusters and no zone rules. The second is the brokers' SASL listener.
var injector = fmt.Sprintf(`
sidecars:
  enabled: true
  clusters:
    orders:
      port: 19000
      bootstrapVariable: ORDERS_BROKERS
      config: {upstream: [broker-1.internal:9092]}
    logs:
      port: 19100
      bootstrapVariable: LOGS_BROKERS
      secrets: [logs-login]
      config:
        upstream: [broker-2.internal:%d]
        sasl-enable: true
        sasl-method: SCRAM-SHA-512
        sasl-username: %s
        sasl-password-file: /etc/zoneproxy-secrets/logs-login/password`, saslPort, zonenet.User)

const (
	wantsOrders = `sidecar.zoneproxy/orders: "true"`
	wantsBoth   = wantsOrders + `, sidecar.zoneproxy/logs: "true"`
)

// A podText is a pod that meets the restricted standard. Each field is YAML, to stand between braces.
type podText struct{ name, metadata, spec, container string }

func (p podText) file(t *testing.T) string {
	return fileWith(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, %s}
spec: {
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}, automountServiceAccountToken: false,
  containers: [{name: app, image: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}, %s}],
  %s
}`, cmp.Or(p.name, "app"), p.metadata, p.container, p.spec))
}

func (k kubernetes) tryCreating(t *testing.T, file, namespace string) []string {
	return k.command(t, "kubectl", "create", "--filename", file, "--namespace", namespace, "--dry-run=server", "--output", "json")
}

func (k kubernetes) admit(t *testing.T, p podText, namespace string) object {
	t.Helper()
	return decode[object](t, run(t, k.tryCreating(t, p.file(t), namespace)...))
}

// awaitInjection allows for the API server, which takes a moment to load a policy.
func (k kubernetes) awaitInjection(t *testing.T) {
	harness.Eventually(t, harness.Patience, "the policies are in force", func() error {
		unknown := harness.Command{Name: "kubectl", Args: k.tryCreating(t, podText{metadata: "labels: {sidecar.zoneproxy/x: x}"}.file(t), "default")}
		if unknown.Run(t.Context(), quietly{t}) == nil {
			return errors.New("a bad label is admitted")
		}
		return harness.Command{Name: "kubectl", Args: k.tryCreating(t, podText{metadata: "labels: {" + wantsBoth + "}"}.file(t), "default")}.Run(t.Context(), t)
	})
}

func requireEqual[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// TestAdmission needs no Kafka: it only asks the API server what it would make of each pod.
func TestAdmission(t *testing.T) {
	k := site{Network: zonenet.Start(t)}.startKubernetes(t)
	for _, namespace := range []string{"plain", "team"} {
		k.kubectl(t, "create", "namespace", namespace)
	}
	for _, namespace := range []string{"default", "plain", "team"} {
		k.kubectl(t, "wait", "serviceaccount/default", "--for", "create", "--namespace", namespace, "--timeout", "2m")
	}
	k.kubectl(t, "label", "namespace", "team", "sidecar.zoneproxy/orders=true", "sidecar.zoneproxy/removed=true")
	unlabelled := podText{container: "env: [{name: ORDERS_BROKERS, value: kafka}]"}
	before := k.wholePod(t, unlabelled)

	k.upgrade(t, "--values", fileWith(t, injector), "--set", "gateways.enabled=false,image.pullSecrets={pull}")
	k.awaitInjection(t)
	t.Run("unlabelled", func(t *testing.T) {
		if after := k.wholePod(t, unlabelled); after != before {
			t.Errorf("the pod was\n%s\nand is now\n%s", before, after)
		}
	})
	t.Run("who gets what", k.testWhoGetsWhat)
	t.Run("the pod's own parts", k.testOwnParts)
	t.Run("refusals", k.testPodRefusals)
	t.Run("namespace keys", k.testNamespaceKeys)
	t.Run("second injector", func(t *testing.T) {
		args := chart("--values", fileWith(t, injector))
		args[0] = "second"
		requireRefusal(t, "cannot be imported into the current release", k.command(t, "helm", append([]string{"install"}, args...)...)...)
	})
}

// wholePod leaves out only what differs at each creation.
func (k kubernetes) wholePod(t *testing.T, p podText) string {
	return regexp.MustCompile(`"(uid|creationTimestamp)": ".*"`).ReplaceAllString(run(t, k.tryCreating(t, p.file(t), "default")...), "")
}

func (k kubernetes) testWhoGetsWhat(t *testing.T) {
	for _, tc := range []struct{ namespace, metadata, want string }{
		{"default", "labels: {" + wantsBoth + "}", "zoneproxy-logs zoneproxy-orders"},
		{"default", "annotations: {" + wantsOrders + "}", "zoneproxy-orders"},
		{"default", `labels: {sidecar.zoneproxy/logs: "true"}, annotations: {` + wantsOrders + "}", "zoneproxy-logs zoneproxy-orders"},
		{"default", `labels: {sidecar.zoneproxy/orders: "false"}`, ""},
		{"team", "", "zoneproxy-orders"},
		{"team", "labels: {" + wantsBoth + "}", "zoneproxy-logs zoneproxy-orders"},
		{"team", `labels: {sidecar.zoneproxy/orders: "false"}`, ""},
		{"team", `annotations: {sidecar.zoneproxy/orders: "false", sidecar.zoneproxy/logs: "true"}`, "zoneproxy-logs"},
		{"team", "labels: {app.kubernetes.io/name: zoneproxy}", ""},
	} {
		pod := k.admit(t, podText{metadata: tc.metadata}, tc.namespace)
		requireEqual(t, tc.namespace+", "+tc.metadata, namesOf(pod.Spec.InitContainers), strings.Fields(tc.want)...)
		for _, sidecar := range pod.Spec.InitContainers {
			if label := "sidecar.zoneproxy/" + strings.TrimPrefix(sidecar.Name, "zoneproxy-"); pod.Metadata.Labels[label] != "true" {
				t.Errorf("%s: no label %s, by which its monitor finds it", tc.metadata, label)
			}
		}
	}
}

func (k kubernetes) testOwnParts(t *testing.T) {
	created := run(t, k.tryCreating(t, podText{
		metadata:  "labels: {" + wantsBoth + "}",
		container: `env: [{name: ORDERS_BROKERS, valueFrom: {configMapKeyRef: {name: c, key: k}}}, {name: TEAM, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}}]`,
		spec:      "initContainers: [{name: migrate, image: app}], volumes: [{name: own, emptyDir: {}}], imagePullSecrets: [{name: own}]",
	}.file(t), "plain")...)
	// A backup's restore makes a pod from one that was injected.
	restored := run(t, k.tryCreating(t, fileWith(t, created), "plain")...)
	for _, text := range []string{created, restored} {
		pod := decode[object](t, text)
		requireEqual(t, "containers", namesOf(pod.containers()), "zoneproxy-logs", "zoneproxy-orders", "migrate", "app")
		addresses := []string{"LOGS_BROKERS=127.0.0.1:19100", "ORDERS_BROKERS=127.0.0.1:19000"}
		requireEqual(t, "the application's variables", pod.environment(t, pod.Spec.Containers[0]), append(addresses, "TEAM=")...)
		requireEqual(t, "the init container's", pod.environment(t, pod.Spec.InitContainers[2]), addresses...)
		requireEqual(t, "a sidecar's", pod.environment(t, pod.Spec.InitContainers[1]), "ZONEPROXY_ZONE=")
		requireEqual(t, "pull secrets", pod.Spec.ImagePullSecrets, []struct{ Name string }{{"own"}, {"pull"}}...)
		if len(pod.Spec.Volumes) != 4 || pod.Spec.Volumes[0].Name != "own" {
			t.Errorf("the volumes are %v", pod.Spec.Volumes)
		}
	}
}

func (k kubernetes) testPodRefusals(t *testing.T) {
	const labelled = "labels: {" + wantsOrders + "}"
	for _, tc := range []struct {
		pod    podText
		reason string
	}{
		{podText{metadata: `labels: {sidecar.zoneproxy/ordres: "true"}`}, "sidecar.zoneproxy/ordres names no Kafka cluster: use sidecar.zoneproxy/logs, sidecar.zoneproxy/orders"},
		{podText{metadata: `annotations: {sidecar.zoneproxy/ordres: "false"}`}, "sidecar.zoneproxy/ordres names no Kafka cluster"},
		{podText{metadata: `labels: {sidecars.zoneproxy.io/orders: "true"}`}, "sidecars.zoneproxy.io/orders names no Kafka cluster"},
		{podText{metadata: `labels: {sidecar.zoneproxy/orders: enabled}`}, `sidecar.zoneproxy/orders must be "true" or "false"`},
		{podText{metadata: `annotations: {sidecar.zoneproxy/logs: "True "}`}, `sidecar.zoneproxy/logs must be "true" or "false"`},
		{podText{metadata: labelled + `, annotations: {sidecar.zoneproxy/orders: "false"}`}, "disagree"},
		{podText{metadata: labelled + `, annotations: {config.zoneproxy/orders: "mode: bypass"}`}, "was not injected"},
		{podText{metadata: labelled, spec: "initContainers: [{name: zoneproxy-orders, image: own}]"}, "was not injected"},
		{podText{metadata: labelled, spec: "hostNetwork: true"}, "on the host's network"},
		{podText{metadata: labelled, container: "ports: [{containerPort: 19099}]"}, "a port from 19000 to 19099"},
	} {
		requireRefusal(t, tc.reason, k.tryCreating(t, tc.pod.file(t), "plain")...)
	}
	requireRefusal(t, "on the host's network", k.tryCreating(t, podText{spec: "hostNetwork: true"}.file(t), "team")...)
	beside := k.admit(t, podText{metadata: labelled, container: "ports: [{containerPort: 19100}, {containerPort: 19000, protocol: UDP}]"}, "plain")
	requireEqual(t, "with ports that do not clash", namesOf(beside.Spec.InitContainers), "zoneproxy-orders")
}

func (k kubernetes) testNamespaceKeys(t *testing.T) {
	for change, reason := range map[string]string{
		"label sidecar.zoneproxy/ordres=true":    "names no Kafka cluster",
		"label sidecar.zoneproxy/logs=enabled":   `must be "true" or "false"`,
		"annotate sidecar.zoneproxy/orders=true": "must be a label",
	} {
		verb, key, _ := strings.Cut(change, " ")
		requireRefusal(t, reason, k.command(t, "kubectl", verb, "namespace", "team", key)...)
	}
	// It still has the label of a cluster that is no more.
	k.kubectl(t, "label", "namespace", "team", "sidecar.zoneproxy/logs=false")
	k.kubectl(t, "create", "namespace", "later")
}
