// Package security tests TLS and SASL on both legs against real Kafka. It runs in network namespaces,
// where names resolve as the tests say.
package security

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// The brokers' listeners. On the brief ones a session lasts two seconds.
const (
	plainPort        = 9092
	saslPort         = 9093
	briefSASLPort    = 9094
	tlsPort          = 9095
	mutualTLSPort    = 9096
	briefSASLTLSPort = 9097

	lifetime = 2 * time.Second
)

type site struct {
	*zonenet.Network
	cluster *harness.Cluster
	// The legs have a CA each, so that neither can pass on the other's trust.
	brokerCA, proxyCA certificate
}

func TestSecurity(t *testing.T) {
	s := site{Network: zonenet.Start(t), brokerCA: newCA(t, "brokers"), proxyCA: newCA(t, "proxies")}
	var names []string
	for _, z := range s.Zones {
		names = append(names, "IP:"+z.BrokerHost())
	}
	options := harness.ClusterOptions{
		Listeners: []harness.Listener{{Name: "TLS", Protocol: "SSL", Port: tlsPort}, {Name: "MUTUAL", Protocol: "SSL", Port: mutualTLSPort}},
		Properties: s.brokerCA.javaTrust().With(s.brokerCA.issue(t, "broker", names...).javaIdentity(t)).
			With(harness.Properties{"listener.name.mutual.ssl.client.auth": "required"}),
	}
	options = zonenet.WithSASL(options, "SASL_PLAINTEXT", saslPort, 0)
	options = zonenet.WithSASL(options, "SASL_PLAINTEXT", briefSASLPort, lifetime)
	options = zonenet.WithSASL(options, "SASL_SSL", briefSASLTLSPort, lifetime)
	s.cluster = s.StartCluster(t, options, logSessions)

	t.Run("SNI gateways", s.testSNIGateways)
	t.Run("TLS", s.testTLS)
	t.Run("TLS refusals", s.testTLSRefusals)
	t.Run("new certificate", s.testNewCertificate)
	t.Run("sessions expire", s.testSessionsExpire)
	t.Run("SASL passed through", s.testPassedThrough)
	t.Run("SASL without renewal", s.testWithoutRenewal)
	t.Run("SASL held", s.testHeld)
	t.Run("SASL answered locally", s.testAnsweredLocally)
	t.Run("SASL refusals", s.testSASLRefusals)
	t.Run("routed", s.testRouted)
	t.Run("kafka-proxy command line", s.testMappings)
}

func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func (s site) newTopic(t *testing.T) string {
	return s.cluster.CreateTopic(t, s.cluster.Spread(3)...)
}

func (s site) options(upstreamPort int, flags ...string) harness.ProxyOptions {
	return harness.ProxyOptions{Flags: append([]string{"--upstream", s.cluster.BootstrapOn(upstreamPort), "--cidr-blocks", zonenet.Rules}, flags...)}
}

// roundTrip has a library write records and read them back in a group.
func (s site) roundTrip(t *testing.T, bootstrap string, library zonenet.Library) {
	t.Helper()
	client := library.Client(s.Zones[0].Machine, bootstrap, s.newTopic(t))
	feed := harness.Produce(t, library, client, harness.FeedOptions{BatchSize: 100, Limit: 600})
	feed.Wait(t)
	client.Group = harness.NewName("group")
	feed.Verify(t, harness.Consume(t, library, client))
}

// metadata makes one attempt on one connection.
func (s site) metadata(t *testing.T, client harness.Client, options ...kgo.Opt) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience/4)
	defer cancel()
	seed := client.Connect(t, append(options, kgo.RequestRetries(0))...).SeedBrokers()[0]
	return kmsg.NewPtrMetadataRequest().RequestWith(ctx, seed)
}

// startAnyway waits only until the proxy has bound its ports, since one that cannot reach a broker is never ready.
func (s site) startAnyway(t *testing.T, options harness.ProxyOptions) *harness.Proxy {
	options.NoWait = true
	proxy := s.Zones[0].StartProxy(t, options)
	zonenet.AwaitLog(t, proxy.Process, "started")
	return proxy
}
