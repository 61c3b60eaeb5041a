// Package deployments runs the sidecar, gateway and load-balanced layouts in three network namespaces.
//
// The kernel's counters see every client, so the cases run one after another.
package deployments

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const (
	plainPort = 9092
	// saslPort has sessions that last, and briefSASLPort sessions of two seconds.
	saslPort      = 9093
	briefSASLPort = 9094
)

// A site is three zones with a broker in each.
type site struct {
	*zonenet.Network
	cluster *harness.Cluster
}

func TestDeployments(t *testing.T) {
	options := harness.ClusterOptions{NodeIDs: []int32{1001, 1002, 5000}, SeparateController: true}
	options = zonenet.WithSASL(options, "SASL_PLAINTEXT", saslPort, 0)
	options = zonenet.WithSASL(options, "SASL_PLAINTEXT", briefSASLPort, 2*time.Second)
	s := site{Network: zonenet.Start(t)}
	s.cluster = s.StartCluster(t, options)

	t.Run("direct", s.testDirect)
	t.Run("one proxy", s.testOneProxy)
	t.Run("sidecar", s.testSidecar)
	t.Run("gateway", s.testGateway)
	t.Run("balancer", s.testBalancer)
	t.Run("gateway zone lost", s.testGatewayZoneLost)
	t.Run("balancer zone lost", s.testBalancerZoneLost)
	t.Run("rolling restart", s.testRollingRestart)
	t.Run("sidecar outlives flush", s.testSidecarOutlivesFlush)
	t.Run("cold replica", s.testColdReplica)
	t.Run("cold acks=0", s.testColdUnacknowledgedWrites)
	t.Run("observe and bypass", s.testWayOut)
	t.Run("PROXY header", s.testProxyHeader)
	t.Run("colliding ids", s.testCollidingIDs)
	t.Run("too few ports", s.testTooFewPorts)
	t.Run("renamed broker", s.testRenamedBroker)
}

func (s site) newTopic(t *testing.T) string {
	return s.cluster.CreateTopic(t, s.cluster.Spread(3)...)
}

func (s site) busyTopic(t *testing.T) (string, *harness.Feed) {
	topic := s.newTopic(t)
	return topic, s.cluster.FeedWith(t, topic, zonenet.Evenly())
}

// consumeEverywhere starts a consumer of another library in each zone, each in a group of its own.
func (s site) consumeEverywhere(t *testing.T, topic string, bootstrap func(*zonenet.Zone) string) (readers []*harness.Reader) {
	for i, driver := range []harness.Consumer{harness.Java{}, harness.FranzGo{}, harness.Kcat{}} {
		client := s.Zones[i].Client(bootstrap(s.Zones[i]), topic)
		client.Group = harness.NewName("group")
		readers = append(readers, harness.Consume(t, driver, client))
	}
	for _, reader := range readers {
		reader.AwaitProgress(t, 1)
	}
	return readers
}

func everyoneAt(address string) func(*zonenet.Zone) string {
	return func(*zonenet.Zone) string { return address }
}

// libraries are those whose producers report each acknowledgement as it comes.
func libraries() []zonenet.Library {
	return []zonenet.Library{{Driver: harness.Java{}}, {Driver: harness.FranzGo{}}, {Driver: harness.Sarama{}}}
}

// flags are all that any layout needs: no proxy is told its zone or the node ids.
func (s site) flags(upstreamPort int, more ...string) []string {
	return append([]string{"--upstream", s.cluster.BootstrapOn(upstreamPort), "--cidr-blocks", zonenet.Rules}, more...)
}

// gateways is a proxy in each zone, under a name that holds the zone's.
type gateways struct {
	template string
	proxies  []*harness.Proxy
}

func (g gateways) name(z *zonenet.Zone) string {
	return strings.ReplaceAll(g.template, "{zone}", string(z.Name))
}

func (s site) startGateways(t *testing.T, config string) gateways {
	g := gateways{template: harness.NewName("kafka") + "-{zone}.test"}
	for _, z := range s.Zones {
		proxy := z.StartProxy(t, harness.ProxyOptions{Flags: s.flags(plainPort, "--advertise", g.template), Config: config})
		s.Point(t, g.name(z), proxy.Host)
		g.proxies = append(g.proxies, proxy)
	}
	return g
}

// A balancer is one zone's HAProxy and the two replicas that it prefers.
type balancer struct {
	host     string
	replicas []*harness.Proxy
}

func (b balancer) bootstrap() string { return b.host + ":9092" }

// startBalancers runs the configuration in deploy/haproxy in each zone.
func (s site) startBalancers(t *testing.T, upstreamPort int) []balancer {
	domain := harness.NewName("lb") + ".test"
	balancers := make([]balancer, len(s.Zones))
	var trusted []string
	for i, z := range s.Zones {
		balancers[i].host = z.NewHost()
		trusted = append(trusted, balancers[i].host+"/32")
		s.Point(t, string(z.Name)+"."+domain, balancers[i].host)
	}
	flags := s.flags(upstreamPort, "--advertise", "{zone}."+domain, "--proxy-protocol-from", strings.Join(trusted, ","))
	for i, z := range s.Zones {
		for range 2 {
			balancers[i].replicas = append(balancers[i].replicas, z.StartProxy(t, harness.ProxyOptions{Flags: flags}))
		}
	}
	for i, z := range s.Zones {
		b := balancers[i]
		harness.Command{
			Name: "haproxy",
			Args: append(z.Prefix(), "haproxy", "-db", "-f", filepath.Join(harness.RepositoryRoot(), "deploy/haproxy/haproxy.cfg")),
			Env: []string{
				"ADDRESS=" + b.host, "LOCAL_1=" + b.replicas[0].Host, "LOCAL_2=" + b.replicas[1].Host,
				"SPARE_1=" + balancers[(i+1)%3].replicas[0].Host, "SPARE_2=" + balancers[(i+2)%3].replicas[0].Host,
			},
		}.Start(t)
		harness.Eventually(t, harness.Patience, "HAProxy listens", func() error {
			conn, err := z.Dial(t.Context(), "tcp", b.bootstrap())
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	return balancers
}
