package manifests

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const chartPath = "deploy/helm/zoneproxy"

// chart is the arguments that give the chart its required values, and then these.
func chart(more ...string) []string {
	return append([]string{
		"zoneproxy", inRepository(chartPath), "--set", "image.repository=registry.test/zoneproxy",
		"--set", "zones={use1-az1,use1-az2,use1-az3}", "--set", "config.upstream={broker-1.internal:9092}",
	}, more...)
}

func fileWith(t *testing.T, text string) string {
	return harness.WriteFile(t, filepath.Join(t.TempDir(), "file.yaml"), text)
}

func template(t *testing.T, more ...string) []string {
	return slices.Concat([]string{tool(t, "helm"), "template", "--kube-version", "1.34.0", "--namespace", "default"}, chart(more...))
}

func TestChartRefusals(t *testing.T) {
	const (
		sidecar  = "sidecars.enabled=true,sidecars.config.upstream=b:1,sidecars.clusters.a.config.mode=steer,sidecars.clusters.a.port=19000,"
		second   = sidecar + "sidecars.clusters.b.config.mode=steer,sidecars.clusters.b.port="
		tls      = "certificate.enabled=true,certificate.issuerRef.name=ca,"
		balancer = "networkPolicy.enabled=true,service.type=LoadBalancer,config.advertise=nlb,"
	)
	for setting, reason := range map[string]string{
		"image.repository=":         "image.repository: say where",
		"image.digest=0a1b":         "/image/digest",
		"zones=null":                "zones: list",
		"config.upstream=null":      "config.upstream: list",
		"service.type=LoadBalancer": "config.advertise: give the load balancer's",
		"config.sni-routing=true":   "config.advertise: with sni-routing",
		"config.broker-ports=1-2":   "use brokerPorts",
		"config.sasl-password=x":    "as ZONEPROXY_SASL_PASSWORD",
		"replicas=3":                "'replicas' not allowed",

		"config.mode=obsreve":             "steer|observe|bypass",
		"config.mdoe=observe":             "'mdoe' not allowed",
		"config.override[0].mode=obsreve": "/config/override/0/mode",
		"config.override[0].client=a":     "'client' not allowed",
		"config.send-home-after=600":      "want string",
		"config.max-frame-bytes=1MB":      "/config/max-frame-bytes",
		"config.tls-enable=ture":          "/config/tls-enable",
		"config.upstream={broker-1}":      "/config/upstream/0",
		"config.advertise=kafka:9092":     "/config/advertise",

		"autoscaling.enabled=true,autoscaling.minReplicas=11":     "above maxReplicas",
		"autoscaling.enabled=true,resources.requests.cpu=null":    "resources.requests.cpu",
		"statusPage.enabled=true,config.http-expose-status=false": "statusPage.enabled needs it",
		"networkPolicy.enabled=true,networkPolicy.clients=null":   "--reset-then-reuse-values",
		"certificate.enabled=true":                                "certificate.issuerRef.name",
		tls + "config.proxy-listener-cert-file=x":                 "mounts cert-manager's",
		tls + "config.advertise=kafka.b{id}.test":                 "no wildcard covers kafka.b{id}.test",
		balancer + "podLabels.a=b":                                "networkPolicy.clients: a load balancer's",

		"sidecars.enabled=true":                       "sidecars.clusters: name each",
		sidecar + "sidecars.clusters.a.config.mode=x": "/sidecars/clusters/a/config/mode",
		sidecar + "sidecars.clusters.a.config.zone=z": "each pod has its node's",
		sidecar + "sidecars.config.sasl-password=x":   "as ZONEPROXY_SASL_PASSWORD",
		sidecar + "sidecars.clusters.a.port=32700":    "its ports run to 32799",
		sidecar + "sidecars.clusters.A_b.port=20000":  "A_b",
		second + "19099":                              "19099 to 19198 overlaps the ports of a, 19000 to 19099",
		second + "19100,sidecars.clusters.a.bootstrapVariable=V,sidecars.clusters.b.bootstrapVariable=V": "a has V too",
	} {
		t.Run(reason, func(t *testing.T) { requireRefusal(t, reason, template(t, "--set", setting)...) })
	}
	t.Run("health checks shut out", func(t *testing.T) {
		requireRefusal(t, "networkPolicy.http: the load balancer checks",
			template(t, "--values", inRepository(chartPath+"/values-nlb.yaml"), "--set", balancer+"networkPolicy.clients[0].ipBlock.cidr=10.0.0.0/8")...)
	})
	t.Run("no admission policies", func(t *testing.T) {
		requireRefusal(t, "use the Kustomize component", template(t, "--kube-version", "1.33.0", "--set", sidecar+"podLabels.a=b")...)
	})
}

func TestChartByDefaultExposesOnlyKafka(t *testing.T) {
	rendered := run(t, template(t)...)
	kinds := map[string]int{}
	for _, match := range regexp.MustCompile(`(?m)^kind: (\w+)`).FindAllStringSubmatch(rendered, -1) {
		kinds[match[1]]++
	}
	if want := map[string]int{"ConfigMap": 1, "Service": 1, "ServiceAccount": 1, "Deployment": 3, "PodDisruptionBudget": 3}; !maps.Equal(kinds, want) {
		t.Errorf("got %v, want %v", kinds, want)
	}
	for _, text := range []string{"http-expose-status", "sessionAffinity", "port: 9080"} {
		if strings.Contains(rendered, text) {
			t.Errorf("the manifests hold %q", text)
		}
	}
}

func TestChartRenders(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0a", 32)
	// "helm upgrade --reuse-values" gives the templates none of the groups that the installed chart lacked.
	const olderRelease = "gateways=null,autoscaling=null,rollout=null,certificate=null,networkPolicy=null,statusPage=null," +
		"podMonitor=null,prometheusRule=null,dashboard=null,sidecars=null,image.digest=null"
	for _, tc := range []struct{ setting, want, unwanted string }{
		{olderRelease, "replicas: 2", "paused"},
		{"image.digest=" + digest, `"registry.test/zoneproxy@` + digest + `"`, "zoneproxy:0"},
		{"image.tag=v2,image.digest=" + digest, `"registry.test/zoneproxy:v2@` + digest + `"`, "zoneproxy:0"},
		{"affinity.podAffinity.x=y", `affinity: {"podAffinity":{"x":"y"}}`, "sessionAffinity"},
		{"autoscaling.enabled=true,autoscaling.maxReplicas=7", "maxReplicas: 7", " replicas:"},
		{"env[0].name=ZONEPROXY_KEYLESS_TOPICS,env[0].value=clicks", "sessionAffinity: ClientIP", "keyless-topics"},
		{"networkPolicy.enabled=true,brokerPorts.last=19009", "{port: 19000, endPort: 19009}", "Egress"},
		{"rollout.zonesInTurn=true", `sync-wave: "2"`, "paused"},
	} {
		if rendered := run(t, template(t, "--set", tc.setting)...); !strings.Contains(rendered, tc.want) || strings.Contains(rendered, tc.unwanted) {
			t.Errorf("%s: want %s and no %s in\n%s", tc.setting, tc.want, tc.unwanted, rendered)
		}
	}
	if nobody := run(t, template(t, "--values", fileWith(t, "networkPolicy: {enabled: true, clients: [], http: []}"))...); strings.Contains(nobody, "from:") {
		t.Error("an empty list of peers gives a rule, which would let everyone in")
	}
	stable := run(t, template(t, "--kube-version", "1.36.0", "--values", fileWith(t, injector))...)
	if !strings.Contains(stable, "k8s.io/v1\nkind: MutatingAdmissionPolicy\n") || strings.Contains(stable, "v1beta1") {
		t.Error("Kubernetes 1.36 is not given the stable admission policies")
	}
}

// The schema must not be stricter than the proxy, which reads each of these.
func TestChartTakesEveryFormOfASetting(t *testing.T) {
	rendered := run(t, template(t, "--show-only", "templates/configmap.yaml", "--values", fileWith(t, `
config:
  mode: Observe
  sni-routing: "false"
  tls-enable: "on"
  send-home-after: 0
  max-frame-bytes: 134217728
  max-connections: "1000"
  price-per-gb: 0.01
  forbidden-api-keys: [20, DeleteRecords]
  allow-from: 10.0.0.0/8, fd00::/8
  keyless-topics: []
  log-format: ""
  zone-alias: [east-a=a, {east-b: b}]
  cidr-blocks: [a@10.1.0.0/16, {b: [10.2.0.0/16]}]
  override: ["client-id=x,mode=steer", {client-id: 7, zone: east-b}]`))...)
	_, config, _ := strings.Cut(rendered, "zoneproxy.yaml: |\n")
	if resolved := run(t, harness.ProxyBinary(t), "resolve", "--config", fileWith(t, config), "--client-id", "7", "10.1.0.1"); !strings.HasPrefix(resolved, "b ") {
		t.Errorf("the proxy says %s", resolved)
	}
	if !strings.Contains(config, "broker-ports:") {
		t.Error(`the chart took "false" for on`)
	}
}

func TestCertificateHasEveryAdvertisedName(t *testing.T) {
	const balancer = "service: {type: LoadBalancer}\n"
	for values, want := range map[string]string{
		"": "zoneproxy zoneproxy.default zoneproxy.default.svc zoneproxy.default.svc.cluster.local",
		balancer + "config: {advertise: 10.0.0.9}\ncertificate: {dnsNames: [kafka.test]}":                                                               "kafka.test 10.0.0.9",
		balancer + `config: {advertise: "k-{zone}.test", zone-alias: "use1-az1=r1, use1-az2 = r2", advertise-zone: {use1-az2: "spare-{zone}.test"}}`:    "k-r1.test k-r2.test k-use1-az3.test spare-r2.test",
		balancer + `config: {advertise: "{zone}.test", cidr-blocks: ["x@10.0.0.0/8<>w@::/1", {v: 11.0.0.0/8}], override: ["zone=p;zone=q", {zone: r}]}`: "p.test q.test r.test use1-az1.test use1-az2.test use1-az3.test v.test w.test x.test",
		balancer + `config: {advertise: "b{id}-{zone}.test"}`:                                                                                           "*.test",
		balancer + `config: {advertise: "b{id}.{zone}.test"}`:                                                                                           "*.use1-az1.test *.use1-az2.test *.use1-az3.test",
		balancer + "config: {advertise: \"k.b{id}.test\"}\ncertificate: {brokerIds: [0, 1000001]}":                                                      "k.b0.test k.b1000001.test",
		balancer + `config: {advertise: k.test, bootstrap-server-mapping: ["b:1,:2", "c:1,:3,c.test:3", "d:1,:4,d.test:4"]}`:                            "c.test d.test k.test",
	} {
		rendered := run(t, template(t, "--show-only", "templates/certificate.yaml", "--values", fileWith(t, values), "--set", "certificate.enabled=true,certificate.issuerRef.name=ca")...)
		var names []string
		for _, list := range regexp.MustCompile(`(?:dnsNames|ipAddresses): (.*)`).FindAllStringSubmatch(rendered, -1) {
			names = append(names, decode[[]string](t, list[1])...)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", values, got, want)
		}
	}
}
