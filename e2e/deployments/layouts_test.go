package deployments

import (
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// Two of a topic's three leaders are in another zone.
const unsteered = 2.0 / 3

// testDirect shows that the counters see what the proxy is to save.
func (s site) testDirect(t *testing.T) {
	topic, _ := s.busyTopic(t)
	s.RequireAbout(t, unsteered, s.consumeEverywhere(t, topic, everyoneAt(s.cluster.Bootstrap()))...)
}

// testOneProxy shows that the counters see both hops: two zones' bytes go to the proxy and come back.
func (s site) testOneProxy(t *testing.T) {
	topic, _ := s.busyTopic(t)
	proxy := s.Zones[0].StartProxy(t, harness.ProxyOptions{Flags: s.flags(plainPort)})
	s.RequireAbout(t, 4.0/3, s.consumeEverywhere(t, topic, everyoneAt(proxy.Bootstrap()))...)
}

func (s site) startSidecar(t *testing.T, z *zonenet.Zone) *harness.Proxy {
	return z.StartProxy(t, harness.ProxyOptions{Host: "127.0.0.1", Flags: s.flags(plainPort)})
}

func (s site) testSidecar(t *testing.T) {
	topic, feed := s.busyTopic(t)
	readers := s.consumeEverywhere(t, topic, func(z *zonenet.Zone) string { return s.startSidecar(t, z).Bootstrap() })
	s.RequireLocal(t, readers...)
	zonenet.VerifyEach(t, feed, readers...)
}

// testGateway has every client bootstrap in one zone, and be handed to its own.
func (s site) testGateway(t *testing.T) {
	topic, feed := s.busyTopic(t)
	readers := s.consumeEverywhere(t, topic, everyoneAt(s.startGateways(t, "").proxies[0].Bootstrap()))
	s.RequireLocal(t, readers...)
	zonenet.VerifyEach(t, feed, readers...)
}

// testBalancer has every client bootstrap in one zone, where only the PROXY header tells the others apart.
func (s site) testBalancer(t *testing.T) {
	topic, feed := s.busyTopic(t)
	balancers := s.startBalancers(t, plainPort)
	readers := s.consumeEverywhere(t, topic, everyoneAt(balancers[0].bootstrap()))
	s.RequireLocal(t, readers...)
	for i, b := range balancers {
		for _, replica := range b.replicas {
			if len(s.Zones[i].Connections(t, replica.Host)) == 0 {
				t.Errorf("the replica at %s serves no connection", replica.Host)
			}
		}
	}
	zonenet.VerifyEach(t, feed, readers...)
}
