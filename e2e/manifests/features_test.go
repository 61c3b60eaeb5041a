package manifests

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

var everythingOn = `
image: {digest: "sha256:` + strings.Repeat("0a", 32) + `"}
config: {sni-routing: true, advertise: "b{id}.{zone}.kafka.test", keyless-topics: [clicks], cidr-blocks-file: /rules/zones.yaml}
extraVolumes: [{name: rules, configMap: {name: rules}}]
extraVolumeMounts: [{name: rules, mountPath: /rules}]
affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}}
autoscaling: {enabled: true}
rollout: {zonesInTurn: true}
certificate: {enabled: true, issuerRef: {name: ca, kind: ClusterIssuer}, duration: 720h, renewBefore: 240h}
networkPolicy: {enabled: true, egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8}}]}]}
statusPage: {enabled: true}
podMonitor: {enabled: true, interval: 15s, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true, annotations: {grafana_folder: Kafka}}
` + injector

func (k *kubelet) testEverythingOn(t *testing.T) {
	k.kubectl(t, "create", "configmap", "rules", "--from-literal", "zones.yaml=cidr-blocks: "+zonenet.Rules)
	values := []string{"--values", fileWith(t, everythingOn)}
	k.validate(t, values...)
	k.upgrade(t, values...)
	defer k.uninstall(t)
	roots := k.issueCertificate(t)
	// The Deployments have no count of their own, so only the autoscalers can make it two in each zone.
	k.awaitReady(t, gateways)
	k.awaitRoutes(t)

	address := k.get(t, "service/zoneproxy", "{.spec.clusterIP}")
	k.Point(t, serviceName, address)
	for _, z := range k.Zones {
		for _, b := range k.cluster.Brokers {
			k.Point(t, fmt.Sprintf("b%d.%s.kafka.test", b.ID, z.Name), address)
		}
	}
	secure := func(m *zonenet.Machine, topic string) harness.Client {
		client := m.Client(serviceName+":9092", topic)
		client.Dial = dialTLS(m, roots)
		return client
	}
	t.Run("TLS", func(t *testing.T) { k.requireLocalClients(t, secure, k.machineInEachZone(t)...) })
	t.Run("keyless", func(t *testing.T) { k.requireLocalWrites(t, secure(k.Zones[1].NewMachine(t), "clicks")) })
	t.Run("monitoring", k.testMonitoring)
	t.Run("status page", func(t *testing.T) {
		if !answers(t, k.Zones[0].NewMachine(t), k.get(t, "service/zoneproxy-status", "{.spec.clusterIP}:{.spec.ports[0].port}")+"/api/status") {
			t.Error("it is not served")
		}
	})
}

// issueCertificate stands in for cert-manager, with just the names that the Certificate asks for.
func (k *kubelet) issueCertificate(t *testing.T) *x509.CertPool {
	names := decode[[]string](t, k.get(t, "certificate/zoneproxy", "{.spec.dnsNames}"))
	dir := t.TempDir()
	certificate, key := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-days", "90", "-subj", "/O=test",
		"-addext", "subjectAltName=DNS:"+strings.Join(names, ",DNS:"), "-out", certificate, "-keyout", key)
	k.kubectl(t, "create", "secret", "tls", k.get(t, "certificate/zoneproxy", "{.spec.secretName}"), "--cert", certificate, "--key", key)
	pem, err := os.ReadFile(certificate)
	harness.Must(t, "reading the certificate", err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	return roots
}

func dialTLS(m *zonenet.Machine, roots *x509.CertPool) harness.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := m.Dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		host, _, _ := net.SplitHostPort(address)
		return tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: host}), nil
	}
}

// requireLocalWrites has a keyless producer in the second zone, whose broker leads the second partition.
func (k *kubelet) requireLocalWrites(t *testing.T, client harness.Client) {
	k.cluster.CreateNamedTopic(t, client.Topic, nil, k.cluster.Spread(3)...)
	client.MetadataMaxAge = 8 * time.Second
	harness.Produce(t, harness.FranzGo{}, client, harness.FeedOptions{BatchSize: 100})
	written := func() (local, all int64) {
		ends, err := k.cluster.Admin.ListEndOffsets(t.Context(), client.Topic)
		harness.Must(t, "listing offsets", err)
		for _, end := range ends[client.Topic] {
			all += end.Offset
		}
		return ends[client.Topic][1].Offset, all
	}
	harness.Eventually(t, harness.Patience/2, "the writes stay in the zone", func() error {
		localBefore, allBefore := written()
		time.Sleep(10 * time.Second)
		local, all := written()
		t.Logf("%d of %d records went to the local leader", local-localBefore, all-allBefore)
		if all == allBefore || local-localBefore < all-allBefore {
			return errors.New("some did not")
		}
		return nil
	})
}

func (k *kubelet) testMonitoring(t *testing.T) {
	k.requireScraped(t, "zoneproxy", gateways)
	var alerts []string
	for line := range strings.Lines(read(t, "deploy/monitoring/alerts.yaml")) {
		if _, name, ok := strings.Cut(strings.TrimSpace(line), "- alert: "); ok {
			alerts = append(alerts, name)
		}
	}
	requireEqual(t, "alerts", strings.Fields(k.get(t, "prometheusrule/zoneproxy", "{.spec.groups[*].rules[*].alert}")), alerts...)
	if k.data["ConfigMap/zoneproxy-dashboard"]["zoneproxy.json"] != read(t, "deploy/monitoring/dashboard.json") {
		t.Error("the ConfigMap does not hold the dashboard")
	}
}

// requireScraped follows a PodMonitor as Prometheus would: by the pods' labels and the name of a port.
func (k *kubelet) requireScraped(t *testing.T, name string, want int) {
	t.Helper()
	monitor := decode[struct {
		Selector            struct{ MatchLabels map[string]string }
		PodMetricsEndpoints []struct{ Port, Path string }
	}](t, k.get(t, "podmonitor/"+name, "{.spec}"))
	var selector []string
	for key, value := range monitor.Selector.MatchLabels {
		selector = append(selector, key+"="+value)
	}
	endpoint, scraped := monitor.PodMetricsEndpoints[0], 0
	for podName := range strings.FieldsSeq(k.kubectl(t, "get", "pods", "--selector", strings.Join(selector, ","), "--output", "jsonpath={.items[*].metadata.name}")) {
		p := k.pods[podName]
		for _, c := range p.containers() {
			if port := c.port(endpoint.Port); port != endpoint.Port && answers(t, k.Zones[0].Machine, p.Address+":"+port+endpoint.Path) {
				scraped++
			}
		}
	}
	if scraped != want {
		t.Errorf("%s scrapes %d proxies, want %d", name, scraped, want)
	}
}
