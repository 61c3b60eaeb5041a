package admin

import (
	"cmp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// noZone stands for an unknown zone, because Prometheus drops an empty label.
const noZone = "none"

// bytesPerGB is the gigabyte that clouds bill by.
const bytesPerGB = 1 << 30

// reading is all that one scrape reports.
type reading struct {
	proxy.Snapshot
	reloads Reloads
	opts    Options
}

// emit adds to the series with these label values.
type emit func(value float64, labels ...string)

// family is one counter or gauge, and how to read its series.
type family struct {
	name, help string
	labels     []string
	read       func(r *reading, add emit)
}

func families() []family {
	return append([]family{
		{"info", "Always 1. The labels describe this proxy.",
			[]string{"version", "backend", "mode", "proxy_zone"}, func(r *reading, add emit) {
				add(1, r.opts.Version, backendName(&r.Snapshot), modeName(&r.Snapshot), zoneName(r.ProxyZone))
			}},
		{"traffic_bytes_total", "Bytes of Kafka frames relayed.",
			[]string{"client_zone", "proxy_zone", "broker_zone", "direction"}, func(r *reading, add emit) {
				for _, t := range r.Traffic {
					client, via, broker := zoneName(t.ClientZone), zoneName(t.ProxyZone), zoneName(t.BrokerZone)
					add(float64(t.ToBroker), client, via, broker, "to_broker")
					add(float64(t.ToClient), client, via, broker, "to_client")
				}
			}},
		{"cross_zone_avoided_bytes_total", "Bytes that a direct client would have sent across zones, and that the proxy kept in one.",
			[]string{"basis"}, func(r *reading, add emit) { addAvoided(r.Savings, add) }},
		{"cross_zone_remaining_bytes_total", "Bytes that still cross zones, once for each boundary. Those of no_zone only may.",
			[]string{"reason"}, func(r *reading, add emit) {
				for reason := routing.Local + 1; reason < routing.NumReasons; reason++ {
					add(float64(r.Savings.Remaining[reason]), reason.String())
				}
			}},
		{"cross_zone_steering_would_add_bytes_total", "Crossings that steering would add for observed clients of a proxy in another zone.",
			nil, func(r *reading, add emit) { add(float64(r.Savings.SteeringWouldAdd)) }},
		{"cross_zone_byte_price_dollars", "What one byte costs to cross one zone boundary.",
			nil, func(r *reading, add emit) { add(r.opts.PricePerGB / bytesPerGB) }},
		{"brokers", "Brokers that the cluster lists.",
			[]string{"zone"}, func(r *reading, add emit) {
				for _, b := range r.Brokers {
					if b.Live {
						add(1, zoneName(b.Rack))
					}
				}
			}},
		{"rule_blocks", "CIDR blocks in the rules, by zone with aliases applied.",
			[]string{"zone"}, func(r *reading, add emit) {
				policy := &r.Settings.Policy
				for _, block := range policy.Rules.Blocks() {
					add(1, policy.Rack(block.Zone))
				}
			}},
		{"open_connections", "Client connections open now.",
			nil, func(r *reading, add emit) { add(float64(r.OpenConnections)) }},
		{"open_side_connections", "Connections open now on which the proxy fetches for routed consumers.",
			nil, func(r *reading, add emit) { add(float64(r.SideConnections)) }},
		{"connections_total", "Client connections, by what gave them their zone.",
			[]string{"zone_source"}, func(r *reading, add emit) { addEach(r.ZoneSources, add) }},
		{"connection_failures_total", "Connections that were refused or ended early.",
			[]string{"cause"}, func(r *reading, add emit) { addEach(r.Failures, add) }},
		{"connection_closes_total", "Sound connections that the proxy chose to end.",
			[]string{"reason"}, func(r *reading, add emit) { addEach(r.Closes, add) }},
		{"events_total", "What the proxy did to keep traffic local and safe.",
			[]string{"event"}, func(r *reading, add emit) { addEach(r.Events, add) }},
		{"reloads_total", "Attempts to reload the settings.",
			[]string{"result"}, func(r *reading, add emit) {
				add(float64(r.reloads.Succeeded), "success")
				add(float64(r.reloads.Failed), "failure")
			}},
		{"last_reload_successful", "0 while the proxy runs on old settings or certificates because the new ones were refused.",
			nil, func(r *reading, add emit) { add(oneIf(r.reloads.Error == "")) }},
		{"certificate_expiry_timestamp_seconds", "When the listener's certificate expires. Absent without TLS from clients.",
			nil, func(r *reading, add emit) {
				if certificate := r.opts.Setup.Certificate; certificate != nil {
					add(float64(certificate().NotAfter.Unix()))
				}
			}},
		{"findings", "What zoneproxy check would find of the certificate, the mappings and the zones.",
			[]string{"code", "severity"}, func(r *reading, add emit) {
				for _, f := range findings(r.opts.Setup, &r.Snapshot, time.Now()) {
					add(1, string(f.Code), string(f.Severity))
				}
			}},
		{"safe_to_stop", "1 in bypass mode, once clients have left this proxy.",
			nil, func(r *reading, add emit) { add(oneIf(r.SafeToStop)) }},
	}, namedFamilies()...)
}

// namedFamilies have series only with count-by.
func namedFamilies() (list []family) {
	for _, d := range []proxy.Dimension{proxy.ByTopic, proxy.ByGroup, proxy.ByUser} {
		by := d.String()
		list = append(list,
			family{by + "_avoided_bytes_total", "zoneproxy_cross_zone_avoided_bytes_total by " + by + ".",
				[]string{"basis", by}, func(r *reading, add emit) {
					for name, counted := range r.By[d] {
						addAvoided(counted.Savings, func(value float64, basis ...string) { add(value, basis[0], name) })
					}
				}},
			family{by + "_remaining_bytes_total", "zoneproxy_cross_zone_remaining_bytes_total by " + by + ".",
				[]string{"reason", by}, func(r *reading, add emit) {
					for name, counted := range r.By[d] {
						for reason, n := range counted.Savings.Remaining {
							add(float64(n), reason.String(), name)
						}
					}
				}})
	}
	return list
}

func addAvoided(s proxy.Savings, add emit) {
	add(float64(s.Avoided-s.Estimated), "measured")
	add(float64(s.Estimated), "estimated")
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func addEach(counts map[string]uint64, add emit) {
	for name, n := range counts {
		add(float64(n), name)
	}
}

func zoneName(zone string) string { return cmp.Or(zone, noZone) }

func backendName(s *proxy.Snapshot) string { return cmp.Or(s.Backend, routing.BackendNames()[0]) }

func modeName(s *proxy.Snapshot) string {
	return cmp.Or(s.Settings.Policy.Mode, routing.Steer).String()
}

// collector turns one Snapshot into metrics at each scrape.
type collector struct {
	server   *Server
	families []family
	descs    []*prometheus.Desc
	latency  *prometheus.Desc
}

func newCollector(s *Server) *collector {
	describe := func(name, help string, labels []string) *prometheus.Desc {
		return prometheus.NewDesc("zoneproxy_"+name, help, labels, nil)
	}
	c := &collector{server: s, families: families()}
	for _, f := range c.families {
		c.descs = append(c.descs, describe(f.name, f.help, f.labels))
	}
	c.latency = describe("request_duration_seconds", "Time from a request to its response, for a sample of requests.", []string{"kind"})
	return c
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
	out <- c.latency
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	r := &reading{Snapshot: c.server.source.Snapshot(), reloads: c.server.reloads.read(), opts: c.server.opts}
	for i, f := range c.families {
		valueType := prometheus.GaugeValue
		if strings.HasSuffix(f.name, "_total") {
			valueType = prometheus.CounterValue
		}
		for labels, value := range f.series(r) {
			out <- prometheus.MustNewConstMetric(c.descs[i], valueType, value, labels[:len(f.labels)]...)
		}
	}
	for kind, h := range r.Latency {
		buckets := map[float64]uint64{}
		for bound, count := range h.UpTo {
			buckets[bound.Seconds()] = count
		}
		out <- prometheus.MustNewConstHistogram(c.latency, h.Count, h.Sum.Seconds(), buckets, kind)
	}
}

type labelValues [4]string

// series sums by label values. Racks are a broker's text, and one series that
// is repeated or is not UTF-8 would fail the whole scrape.
func (f family) series(r *reading) map[labelValues]float64 {
	sums := map[labelValues]float64{}
	f.read(r, func(value float64, labels ...string) {
		var key labelValues
		for i, label := range labels {
			key[i] = strings.ToValidUTF8(label, "\uFFFD")
		}
		sums[key] += value
	})
	return sums
}
