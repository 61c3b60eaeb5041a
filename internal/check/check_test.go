package check_test

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// world is a sound gateway in front of a sound cluster, for a test to spoil.
type world struct {
	check.Setup
	*check.Cluster
}

func soundWorld() *world {
	w := &world{
		Setup: check.Setup{HTTPListen: "127.0.0.1:9080", Proxy: proxy.Config{
			Listen: "0.0.0.0:9092", BrokerPorts: proxy.PortRange{First: 19000, Last: 19046},
			Settings: proxy.Settings{Advertise: "kafka-{zone}.example.com"},
		}},
		Cluster: &check.Cluster{MaxVersions: map[int16]int16{1: 17}, Topics: []check.Topic{{
			Name: "orders", LeaderBound: true, Configs: map[string]string{"cleanup.policy": "delete"},
			Partitions: []check.Partition{{Leader: 1, Replicas: []int32{1, 2, 3}}},
		}}},
	}
	w.racks("use1-az1", "use1-az2", "use1-az4")
	w.zones("use1-az1", "use1-az2", "use1-az4")
	return w
}

func (w *world) racks(racks ...string) {
	w.Brokers = nil
	for i, rack := range racks {
		w.Brokers = append(w.Brokers, check.Broker{ID: int32(i + 1), Address: fmt.Sprintf("b%d:9092", i+1), Rack: rack})
	}
}

func (w *world) zones(zones ...string) {
	var text string
	for i, zone := range zones {
		text += fmt.Sprintf("%s@10.%d.0.0/16\n", zone, i)
	}
	w.rules(text)
}

func (w *world) rules(text string) {
	blocks, err := cidr.Parse(text)
	if err != nil {
		panic(err)
	}
	w.Proxy.Settings.Policy.Rules = cidr.NewTable(blocks, cidr.First)
}

func (w *world) backend(name string) {
	var err error
	if w.Proxy.Backend, err = routing.ParseBackend(name); err != nil {
		panic(err)
	}
}

func (w *world) autoMQ() {
	for key := int16(501); key <= 516; key++ {
		w.MaxVersions[key] = 0
	}
}

const day = 24 * time.Hour

// certify gives the listener a certificate with that lifetime, of which so much is left.
func (w *world) certify(lifetime, left time.Duration, names ...string) {
	end := time.Now().Add(left)
	w.Certificate = func() *x509.Certificate {
		return &x509.Certificate{NotBefore: end.Add(-lifetime), NotAfter: end, DNSNames: names}
	}
}

func (w *world) inkless() { w.MaxVersions[501], w.MaxVersions[502] = 0, 0 }

func TestFindings(t *testing.T) {
	seen := map[check.Code]bool{}
	for _, tc := range []struct {
		name  string
		spoil func(w *world)
		// want lists each finding as "severity code", and mention is text that they hold.
		want, mention string
	}{
		{"sound", func(*world) {}, "", ""},
		{"shadowed block", func(w *world) { w.rules("use1-az1@10.0.0.0/8\nuse1-az2@10.1.0.0/16") }, "error shadowed_block", "10.1.0.0/16 (line 2)"},
		{"a warning from loading", func(w *world) { w.Warnings = []string{"the login is unencrypted: set --tls-enable"} }, "warning doubtful_setting", "set --tls-enable"},
		{"no zones", func(w *world) { w.zones() }, "warning no_zone_source", "--cidr-blocks"},
		{"names against ids", func(w *world) { w.zones("us-east-1a") }, "error zone_matches_no_rack", "--zone-alias us-east-1a=RACK"},
		{"ids against names", func(w *world) { w.zones("use1-az1"); w.racks("us-east-1a", "us-east-1b", "us-east-1c") }, "error zone_matches_no_rack", "--racks name"},
		{"names with aliases", func(w *world) {
			w.zones("us-east-1a")
			w.Proxy.Settings.Policy.Aliases = map[string]string{"us-east-1a": "use1-az4"}
		}, "", ""},
		{"capitals", func(w *world) { w.zones("use1-az1", "USE1_AZ2") }, "error zone_matches_no_rack", "Did you mean use1-az2?"},
		{"a slip", func(w *world) { w.zones("use1-az1", "ues1-az4") }, "error zone_matches_no_rack", "Did you mean use1-az4?"},
		{"a slip in an override", func(w *world) {
			w.Proxy.Settings.Policy.Overrides = []routing.Override{{Zone: "use1az2"}}
		}, "error zone_matches_no_rack", "from --override"},
		{"other names altogether", func(w *world) { w.zones("north") }, "error zone_matches_no_rack", "No zone in the settings is a rack"},
		{"a real zone with no broker", func(w *world) { w.zones("use1-az1", "use1-az6") }, "warning zone_without_broker", "use1-az6"},
		{"a sidecar in a zone with no broker", func(w *world) { w.zones(); w.Proxy.Settings.Policy.OwnZone = "use1-az6" }, "warning zone_without_broker", "from --zone"},
		{"no racks", func(w *world) { w.racks("", "", "") }, "error broker_without_rack", "broker.rack"},
		{"one broker with no rack", func(w *world) { w.racks("use1-az1", "use1-az2", "use1-az4", "") }, "warning broker_without_rack", "no rack: 4."},
		{"one zone", func(w *world) { w.racks("use1-az1", "use1-az1"); w.zones("use1-az1") }, "warning single_zone", "use1-az1"},
		{"unbalanced", func(w *world) { w.racks("use1-az1", "use1-az2", "use1-az4", "use1-az4") }, "warning unbalanced_zones", "2 in use1-az4"},
		{"two replicas", func(w *world) { w.Topics[0].Partitions[0].Replicas = []int32{1, 2} }, "warning no_replica_in_zone", "use1-az4 must cross zones for 1 partition with no replica there, of orders"},
		{"ids that fall on one port", func(w *world) { w.Brokers[2].ID, w.Topics = 48, nil }, "", ""},
		{"more brokers than ports", func(w *world) { w.Proxy.BrokerPorts.Last = 19001 }, "error port_collision",
			"2 ports for 3 brokers. These get none: 3. Use --broker-ports 19000-19005,"},
		{"too few ports, at the top", func(w *world) { w.Proxy.BrokerPorts = proxy.PortRange{First: 65535, Last: 65535} }, "error port_collision", "--broker-ports 65530-65535,"},
		{"a full range", func(w *world) { w.Proxy.BrokerPorts.Last = 19002 }, "warning few_broker_ports", "moves every broker's port"},
		{"a range that is nearly full", func(w *world) {
			w.racks(slices.Repeat([]string{"use1-az1", "use1-az2", "use1-az4"}, 12)...)
		}, "warning few_broker_ports", "36 of the 47 ports"},
		{"a range three quarters full", func(w *world) { w.Proxy.BrokerPorts.Last = 19003 }, "", ""},
		{"mapped brokers take no port", func(w *world) {
			w.Proxy.BrokerPorts.Last = 19001
			w.Proxy.Mappings = []proxy.Mapping{{Broker: "b2:9092", Listen: "0.0.0.0:9093"}, {Broker: "b3:9092", Listen: "0.0.0.0:9094"}}
		}, "", ""},
		{"brokers with no port", func(w *world) { w.Proxy.BrokerPorts = proxy.PortRange{} }, "error port_collision", "no port: 1, 2, 3"},
		{"HTTP among the brokers' ports", func(w *world) { w.HTTPListen = "127.0.0.1:19046" }, "error port_collision", "--http-listen-address"},
		{"HTTP on the bootstrap port", func(w *world) { w.HTTPListen = ":9092" }, "error port_collision", "both --listen"},
		{"one address for all zones", func(w *world) { w.Proxy.Settings.Advertise = "kafka.example.com" }, "warning crosses_twice", "all told kafka.example.com"},
		{"an address for each zone", func(w *world) {
			w.Proxy.Settings.Advertise, w.Proxy.Settings.AdvertiseByZone = "a", map[string]string{"use1-az2": "b", "use1-az4": "c"}
		}, "", ""},
		{"a sidecar", func(w *world) { w.Proxy.Settings.Advertise, w.Proxy.Listen = "", "127.0.0.1:9092" }, "", ""},
		{"AutoMQ taken for Kafka", (*world).autoMQ, "error wrong_backend", "Use --backend automq"},
		{"AutoMQ", func(w *world) { w.autoMQ(); w.backend("automq") }, "", ""},
		{"AutoMQ taken for leaderless", func(w *world) { w.autoMQ(); w.backend("leaderless"); w.Topics[0].LeaderBound = false }, "error wrong_backend", "Use --backend automq"},
		{"AutoMQ with no zone router is not Inkless", func(w *world) { w.autoMQ(); delete(w.MaxVersions, 515) }, "", ""},
		{"AutoMQ with versions unknown", func(w *world) { w.MaxVersions = nil; w.backend("automq") }, "", ""},
		{"Kafka with versions unknown", func(w *world) { w.MaxVersions = nil }, "", ""},
		{"Kafka taken for AutoMQ", func(w *world) { w.backend("automq") }, "warning wrong_backend", "Use --backend kafka"},
		{"Inkless taken for Kafka", func(w *world) { w.Topics[0].Configs["diskless.enable"] = "true" }, "error wrong_backend", "Use --backend inkless"},
		{"Inkless with no diskless topic", func(w *world) { w.inkless(); w.backend("inkless") }, "", ""},
		{"Inkless with no diskless topic taken for Kafka", (*world).inkless, "warning wrong_backend", "Use --backend inkless"},
		{"Inkless with configs denied taken for leaderless", func(w *world) {
			w.inkless()
			w.backend("leaderless")
			w.Topics[0].Configs, w.Topics[0].LeaderBound = nil, false
		}, "error wrong_backend", "Use --backend inkless"},
		{"one replica of a topic that may be diskless", func(w *world) {
			w.backend("inkless")
			w.Topics[0] = check.Topic{Name: "orders", Partitions: []check.Partition{{Leader: 1, Replicas: []int32{1}}}}
		}, "", ""},
		{"Kafka taken for Inkless", func(w *world) { w.backend("inkless") }, "warning wrong_backend", "No topic is diskless"},
		{"Inkless with configs denied", func(w *world) { w.backend("inkless"); w.Topics[0].Configs = nil }, "", ""},
		{"WarpStream", func(w *world) { w.backend("warpstream"); w.racks("warpstream-fake-rack") }, "", ""},
		{"Kafka taken for leaderless", func(w *world) { w.backend("leaderless") }, "error wrong_backend", "of orders"},
		{"leaderless topics beside classic ones", func(w *world) {
			w.backend("leaderless")
			w.Proxy.LeaderlessTopics = routing.NewPatterns("logs-*")
		}, "", ""},
		{"a certificate that is due for renewal", func(w *world) { w.certify(90*day, 29*day, "*.example.com") }, "", ""},
		{"a certificate for a day", func(w *world) { w.certify(day, day/2, "*.example.com") }, "", ""},
		{"a certificate for years", func(w *world) { w.certify(900*day, 22*day, "*.example.com") }, "", ""},
		{"a certificate that nobody renews", func(w *world) { w.certify(90*day, 17*day, "*.example.com") }, "warning certificate_expiry", "expires at"},
		{"an expired certificate", func(w *world) { w.certify(day, -time.Minute, "*.example.com") }, "error certificate_expiry", "expired at"},
		{"an early certificate", func(w *world) { w.certify(day, 2*day, "*.example.com") }, "error certificate_expiry", "not valid until"},
		{"a certificate without one zone", func(w *world) { w.certify(day, day, "kafka-use1-az1.example.com", "KAFKA-use1-az2.example.com") },
			"error certificate_names", "dial kafka-use1-az4.example.com, which"},
		{"a wildcard for one label", func(w *world) {
			w.certify(day, day, "*.example.com")
			w.Proxy.Settings.AdvertiseByZone = map[string]string{"use1-az2": "b{id}.az2.example.com"}
		}, "error certificate_names", "dial b1.az2.example.com, b2.az2.example.com, b3.az2.example.com, which"},
		{"a certificate without a mapping's host", func(w *world) {
			w.certify(day, day, "*.example.com")
			w.Proxy.Mappings = []proxy.Mapping{{Broker: "b1:9092", Listen: "10.0.0.1:9093"}, {Broker: "b2:9092", Advertise: "another.proxy:1"}}
		}, "error certificate_names", "dial 10.0.0.1, which"},
		{"a certificate, and no advertised name", func(w *world) { w.certify(day, day); w.Proxy.Settings.Advertise, w.Proxy.Listen = "", "127.0.0.1:9092" }, "", ""},
		{"a mapping with another port", func(w *world) { w.Proxy.Mappings = []proxy.Mapping{{Broker: "b2:9093", Listen: "0.0.0.0:9093"}} },
			"warning mapping_matches_no_broker", "such as b2:9092,"},
		{"an external mapping of no broker", func(w *world) { w.Proxy.Mappings = []proxy.Mapping{{Broker: "b9:9092", Advertise: "other:1"}} },
			"warning mapping_matches_no_broker", "--external-server-mapping does nothing"},
		{"dial mappings", func(w *world) {
			w.Proxy.Upstream, w.Proxy.DialMappings = []string{"seed:1"}, map[string]string{"seed:1": "t:1", "b1:9092": "t:2", "B3:9092": "t:3"}
		}, "warning mapping_matches_no_broker", "No broker advertises B3:9092"},
		{"Kafka 2.2", func(w *world) { w.MaxVersions[1] = 10 }, "error no_follower_reads", "2.4"},
		{"keyless pattern with no topic", func(w *world) { w.Proxy.KeylessTopics = routing.NewPatterns("order") }, "warning keyless_topics", "matches no topic"},
		{"keyless and compacted", func(w *world) {
			w.Proxy.KeylessTopics, w.Topics[0].Configs["cleanup.policy"] = routing.NewPatterns("*"), "compact,delete"
		}, "error keyless_topics", "orders"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := soundWorld()
			tc.spoil(w)
			var kinds, texts []string
			for _, f := range check.Run(w.Setup, w.Cluster) {
				seen[f.Code] = true
				kinds = append(kinds, fmt.Sprint(f.Severity, " ", f.Code))
				texts = append(texts, f.Problem, f.Fix)
			}
			if got, text := strings.Join(kinds, ", "), strings.Join(texts, " "); got != tc.want || !strings.Contains(text, tc.mention) || slices.Contains(texts, "") {
				t.Errorf("got %q: %s\nwant %q, with %q and a fix", got, text, tc.want, tc.mention)
			}
		})
	}
	if len(seen) != len(check.Codes()) {
		t.Errorf("the cases give %v, but the codes are %v", seen, check.Codes())
	}
}

func TestVerdict(t *testing.T) {
	warning := check.Finding{Severity: check.Warning, Code: check.SingleZone, Problem: "rack \x1b[2J"}
	failure := check.Finding{Severity: check.Error, Code: check.ShadowedBlock}
	for _, tc := range []struct {
		verdict check.Verdict
		finding check.Finding
		ok      bool
	}{
		{check.Verdict{}, warning, true},
		{check.Verdict{}, failure, false},
		{check.Verdict{Strict: true}, warning, false},
		{check.Verdict{Strict: true, Ignore: []string{"single_zone"}}, warning, true},
	} {
		report := tc.verdict.Report([]check.Finding{tc.finding}, nil)
		if report.OK != tc.ok || strings.Contains(report.String(), "\x1b") {
			t.Errorf("%+v gives OK=%v and %q", tc, report.OK, report)
		}
	}
	if err := (check.Verdict{Ignore: []string{"single-zone"}}).Validate(); err == nil || !strings.Contains(err.Error(), "single_zone") {
		t.Errorf("an unknown code gives %v", err)
	}
}

func TestSurvey(t *testing.T) {
	cluster, err := zonecluster.Start(zonecluster.Config{Racks: []string{"a", "b", ""}})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	if err := cluster.CreateTopic("orders", 3, 2); err != nil {
		t.Fatal(err)
	}
	dial := func(ctx context.Context) (check.Conn, error) {
		return proxy.Probe(ctx, proxy.Config{Upstream: cluster.Addrs()})
	}
	conn, err := dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	got, err := check.Survey(t.Context(), conn, dial)
	if err != nil {
		t.Fatal(err)
	}
	addrs := cluster.Addrs()
	if want := []check.Broker{{ID: 0, Address: addrs[0], Rack: "a"}, {ID: 1, Address: addrs[1], Rack: "b"}, {ID: 2, Address: addrs[2]}}; !slices.Equal(got.Brokers, want) {
		t.Errorf("brokers are %v, want %v", got.Brokers, want)
	}
	if topic := got.Topics[0]; !topic.LeaderBound || topic.Configs["cleanup.policy"] != "delete" || len(topic.Partitions) != 3 || len(topic.Partitions[0].Replicas) != 2 {
		t.Errorf("the topic is %+v", topic)
	}
}
