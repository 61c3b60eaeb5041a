package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/internal/admin"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/tlsfiles"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// options holds every setting, parsed but not yet checked against the others.
type options struct {
	// given holds the winning layer of each setting that has more than a default.
	given    map[string]given
	warnings []string
	// needRestart names the settings whose new values a reload has not applied.
	needRestart []string
	// texts holds the config and rules files as they were read, by path.
	texts map[string]string
	// fileSettings counts the settings in the config file.
	fileSettings int

	proxy                                       proxy.Config
	noBrokerPorts                               bool
	leaderlessTopics, keylessTopics, keylessIDs []string
	template                                    routing.Backend

	blocks    []cidr.Block
	rulesFile string
	match     cidr.Match

	listenerTLSEnabled, upstreamTLSEnabled, sameClientCert bool
	listenerTLS                                            tlsfiles.Listener
	upstreamTLS                                            tlsfiles.Upstream
	sasl                                                   saslOptions

	admin                       admin.Options
	noHTTP, debug               bool
	httpAddress, debugAddress   string
	shutdownDelay, drainTimeout time.Duration
	log                         logOptions
}

func (o *options) has(name string) bool { return o.given[name].layer != fromDefault }

type group struct {
	title    string
	settings []setting
}

const zonesGroup = "Zones"

// groups declares all settings, each bound to its field of o.
func (o *options) groups() []group {
	return []group{
		{"Addresses", o.addressSettings()},
		{zonesGroup, o.zoneSettings()},
		{"Producers", o.producerSettings()},
		{"Who may connect", o.accessSettings()},
		{"TLS from clients", o.listenerTLSSettings()},
		{"TLS to brokers", o.upstreamTLSSettings()},
		{"SASL to brokers", o.sasl.settings()},
		{"Kerberos", o.sasl.gssapi.settings()},
		{"Limits and timeouts", o.limitSettings()},
		{"HTTP", o.httpSettings()},
		{"Logs", o.log.settings()},
	}
}

func (o *options) settings() (all []setting) {
	for _, g := range o.groups() {
		all = append(all, g.settings...)
	}
	return all
}

// declared lists the settings for their names and shapes alone.
func declared() []setting { return new(options).settings() }

func namesOf(settings []setting) []string {
	names := make([]string, len(settings))
	for i, s := range settings {
		names[i] = s.name
	}
	return names
}

func (o *options) addressSettings() []setting {
	p := &o.proxy
	return []setting{
		{name: "upstream", value: many(&p.Upstream, shapeList, "HOST:PORT,...", parseDialAddress),
			help: "Seed brokers. Any one that answers is enough."},
		{name: "listen", value: one(&p.Listen, "HOST:PORT", parseListenAddress), fallback: "127.0.0.1:9092",
			help: "The address that clients bootstrap from. Broker ports are bound on its host."},
		{name: "broker-ports", value: one(&p.BrokerPorts, "FIRST-LAST", parsePortRange), fallback: "19000-19046",
			help: "A broker's port is the first of these plus its node id modulo their count, or a free one if that is taken."},
		{name: "advertise", value: one(&p.Settings.Advertise, "HOST", parseAdvertisedHost), reloads: true,
			help: "The host that clients are told to dial; may hold {zone} and {id}. Without it, the name or address that the client dialled."},
		{name: "advertise-zone", value: pairs(&p.Settings.AdvertiseByZone, "ZONE=HOST", parseZone, parseAdvertisedHost), reloads: true,
			help: "The host for one zone's clients. Other clients get --advertise."},
		{name: "send-home-after", value: delay(&p.SendHomeAfter), fallback: "0s",
			help: "Close a consumer's connection from another zone at this age, so that it dials its own zone's proxies again; 0 is never."},
		{name: "sni-routing", value: toggle(&p.SNIRouting),
			help: "Serve all brokers on the --listen port, told apart by the {id} in the TLS server name."},
		{name: "bootstrap-server-mapping", value: many(&p.Mappings, shapeWords, bootstrapMappingForm, parseBootstrapMapping),
			oldVariable: "BOOTSTRAP_SERVER_MAPPING", help: "Serve one broker on an address of its own, and use it as a seed."},
		{name: "external-server-mapping", value: many(&p.Mappings, shapeWords, externalMappingForm, parseExternalMapping),
			oldVariable: "EXTERNAL_SERVER_MAPPING", help: "Advertise one broker at an address that another proxy serves."},
		{name: "dial-address-mapping", value: dialMappings(&p.DialMappings),
			oldVariable: "DIAL_ADDRESS_MAPPING", help: "Reach a broker at another address than it advertises."},
		{name: "dynamic-listeners-disable", value: toggle(&o.noBrokerPorts),
			help: "Bind no --broker-ports, so that every broker needs a mapping."},
	}
}

func (o *options) producerSettings() []setting {
	return []setting{
		{name: "leaderless-topics", value: many(&o.leaderlessTopics, shapeList, "GLOB,...", anyText),
			help: "With --backend leaderless, the topics that any broker serves. Without it, all topics."},
		{name: "keyless-topics", value: many(&o.keylessTopics, shapeList, "GLOB,...", anyText),
			help: "Topics whose records have no keys. Their producers are shown only the leaders in their zone."},
		{name: "keyless-clients", value: many(&o.keylessIDs, shapeList, "GLOB,...", anyText), needs: "keyless-topics",
			help: "Apply --keyless-topics only to these client ids."},
	}
}

func (o *options) accessSettings() []setting {
	p := &o.proxy
	return []setting{
		{name: "allow-from", value: many(&p.AllowFrom, shapeList, "CIDR,...", cidr.ParsePrefix),
			help: "Only these sources may connect."},
		{name: "proxy-protocol-from", value: many(&p.ProxyProtocolFrom, shapeList, "CIDR,...", cidr.ParsePrefix),
			help: "Load balancers that must send a PROXY header, v1 or v2. No other peer's header is believed."},
		{name: "forbidden-api-keys", value: many(&p.ForbiddenKeys, shapeList, "KEY,...", parseAPIKey),
			help: "Close a connection that sends one of these requests, such as 20 or DeleteTopics."},
		{name: "sasl-answer-locally", value: toggle(&p.AnswerSASL),
			help: "Accept any PLAIN or OAUTHBEARER login without asking a broker. Loopback only."},
	}
}

func (o *options) limitSettings() []setting {
	l, d := &o.proxy.Limits, proxy.DefaultLimits()
	mebibytes := func(n int) string { return fmt.Sprintf("%dMiB", n>>20) }
	return []setting{
		{name: "max-frame-bytes", value: size(&l.FrameBytes), fallback: mebibytes(d.FrameBytes),
			help: "The largest request."},
		{name: "max-decoded-bytes", value: size(&l.DecodedBytes), fallback: mebibytes(d.DecodedBytes),
			help: "The largest request that is held whole to be edited."},
		{name: "max-in-flight", value: count(&l.InFlight), fallback: fmt.Sprint(d.InFlight),
			help: "Unanswered requests on one connection. More have to wait."},
		{name: "max-connections", value: count(&l.Connections), fallback: fmt.Sprint(d.Connections),
			help: "Open client connections."},
		{name: "max-side-connections", value: count(&l.SideConnections), fallback: fmt.Sprint(d.SideConnections),
			help: "Open connections on which the proxy fetches for routed consumers. Past that, they read from their leaders."},
		{name: "max-clients", value: count(&l.Clients), fallback: fmt.Sprint(d.Clients),
			help: "Clients remembered, each a source IP and client id."},
		{name: "max-counted-names", value: count(&l.CountedNames), fallback: fmt.Sprint(d.CountedNames),
			help: "Topics, groups and users that --count-by tells apart, of each. The rest count as other."},
		{name: "handshake-timeout", value: timeout(&l.HandshakeTimeout), fallback: d.HandshakeTimeout.String(),
			help: "Time for the PROXY header, TLS, and a SASL login made by the proxy."},
		{name: "stall-timeout", value: timeout(&l.StallTimeout), fallback: d.StallTimeout.String(),
			help: "How long a request or response may make no progress."},
		{name: "kafka-dial-timeout", value: timeout(&o.proxy.DialTimeout), fallback: "5s",
			help: "Time to connect to one broker, TLS included."},
		{name: "proxy-listener-keep-alive", value: keepAlive(&o.proxy.KeepAlive), fallback: "60s",
			help: "TCP keep-alive period toward clients; 0 is off."},
		{name: "kafka-keep-alive", value: keepAlive(&o.proxy.BrokerKeepAlive), fallback: "60s",
			help: "TCP keep-alive period toward brokers; 0 is off."},
		{name: "shutdown-delay", value: delay(&o.shutdownDelay), fallback: "5s",
			help: "How long to go on serving, unready, after SIGTERM."},
		{name: "drain-timeout", value: delay(&o.drainTimeout), fallback: "30s",
			help: "How long to wait after that for requests in flight."},
	}
}

func (o *options) httpSettings() []setting {
	return []setting{
		{name: "http-listen-address", value: one(&o.httpAddress, "HOST:PORT", parseListenAddress), fallback: "127.0.0.1:9080",
			help: "Where metrics, health checks and the status page are served."},
		{name: "http-disable", value: toggle(&o.noHTTP), help: "Serve no HTTP."},
		{name: "http-metrics-path", value: text(&o.admin.MetricsPath, "PATH"), fallback: admin.DefaultMetricsPath,
			help: "The path of the Prometheus metrics."},
		{name: "http-health-path", value: text(&o.admin.HealthPath, "PATH"), fallback: admin.DefaultHealthPath,
			help: "The path of the liveness check. Readiness is at /ready."},
		{name: "http-expose-status", value: toggle(&o.admin.ExposeStatus),
			help: "Serve the status page, which names clients, beyond loopback too."},
		{name: "price-per-gb", value: one(&o.admin.PricePerGB, "DOLLARS", parsePrice), fallback: fmt.Sprint(admin.DefaultPricePerGB),
			help: "What a GB costs to cross zones, for the status page."},
		{name: "count-by", value: many(&o.proxy.CountBy, shapeList, "NAME,...", parseDimension),
			help: "Also count saved and remaining bytes by topic, group or user. The metrics then hold those names."},
		{name: "debug-enable", value: toggle(&o.debug), help: "Serve Go's profiles under /debug/pprof/."},
		{name: "debug-listen-address", value: one(&o.debugAddress, "HOST:PORT", parseListenAddress), fallback: "127.0.0.1:6060",
			help: "Where the profiles are served."},
	}
}

func parseDimension(name string) (proxy.Dimension, error) {
	return stats.ParseDimension(strings.ToLower(name))
}
