package deployments

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// advertisedTo asks for Metadata after sending preamble, and returns the host given for the first broker.
func advertisedTo(t *testing.T, z *zonenet.Zone, proxy *harness.Proxy, preamble string) (string, error) {
	client := z.Client(proxy.Bootstrap(), "")
	client.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := z.Dial(ctx, network, address)
		if err == nil {
			_, err = conn.Write([]byte(preamble))
		}
		return conn, err
	}
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client.Connect(t, kgo.RequestRetries(0)).SeedBrokers()[0])
	if err != nil {
		return "", err
	}
	return metadata.Brokers[0].Host, nil
}

// testProxyHeader reads a client's zone from the host that it is told to dial.
func (s site) testProxyHeader(t *testing.T) {
	trusted, untrusted, claimed := s.Zones[0], s.Zones[1], s.Zones[2]
	proxy := trusted.StartProxy(t, harness.ProxyOptions{Flags: s.flags(plainPort, "--advertise", "{zone}", "--proxy-protocol-from", trusted.Block())})
	requireZone := func(t *testing.T, from *zonenet.Zone, preamble string, want *zonenet.Zone) {
		t.Helper()
		if zone, err := advertisedTo(t, from, proxy, preamble); zone != string(want.Name) {
			t.Errorf("got zone %q (%v), want %s", zone, err, want.Name)
		}
	}
	requireRefusal := func(t *testing.T, from *zonenet.Zone, preamble, reason string) {
		t.Helper()
		if zone, err := advertisedTo(t, from, proxy, preamble); err == nil {
			t.Errorf("served as a client of %s, want a refusal", zone)
		}
		zonenet.AwaitLog(t, proxy.Process, reason)
	}
	// Signature, PROXY over TCP/IPv4, 12 bytes: source, destination, and ports 40000 and 9092.
	v2 := "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c" + string(net.ParseIP(claimed.Address).To4()) + string(net.ParseIP(proxy.Host).To4()) + "\x9c\x40\x23\x84"
	v1 := fmt.Sprintf("PROXY TCP4 %s %s 40000 9092\r\n", claimed.Address, proxy.Host)
	for name, header := range map[string]string{"v1": v1, "v2": v2} {
		t.Run(name, func(t *testing.T) {
			requireRefusal(t, untrusted, header, "sent a PROXY header, but is not listed in proxy-protocol-from")
			requireZone(t, untrusted, "", untrusted)
			requireZone(t, trusted, header, claimed)
		})
	}
	requireRefusal(t, trusted, "", "must start with a PROXY header")
}

// testCollidingIDs uses three ports, on the last of which both 1001 and 5000 fall.
func (s site) testCollidingIDs(t *testing.T) {
	z := s.Zones[0]
	proxy := z.StartProxy(t, harness.ProxyOptions{Flags: s.flags(plainPort, "--broker-ports", "19000-19002")})
	listing := z.Run(t, "", "kcat", "-b", proxy.Bootstrap(), "-L")
	for id, port := range map[int]int{1001: 19002, 1002: 19000, 5000: 19001} {
		if want := fmt.Sprintf("broker %d at %s:%d", id, proxy.Host, port); !strings.Contains(listing, want) {
			t.Errorf("the client is not shown %q:\n%s", want, listing)
		}
	}
	z.StartLoad(t, proxy.Bootstrap(), s.newTopic(t), zonenet.Library{Driver: harness.FranzGo{}}).Verify(t)
}

// testTooFewPorts has two ports for the three brokers.
func (s site) testTooFewPorts(t *testing.T) {
	z := s.Zones[0]
	proxy := z.StartProxy(t, harness.ProxyOptions{Flags: s.flags(plainPort, "--broker-ports", "19000-19001"), NoWait: true})
	zonenet.AwaitLog(t, proxy.Process, "started")
	z.Run(t, "", "kcat", "-b", proxy.Bootstrap(), "-L")
	harness.Eventually(t, harness.Patience, "/ready names the broker that has no port", func() error {
		if body, err := proxy.Get(t.Context(), "/ready"); err == nil || !strings.Contains(body, "5000") {
			return fmt.Errorf("it says %q", body)
		}
		return nil
	})
}

// testRenamedBroker brings a broker back under a new name and address, with and without SASL passed through.
func (s site) testRenamedBroker(t *testing.T) {
	z, broker, topic := s.Zones[1], s.cluster.Brokers[1], s.newTopic(t)
	open := z.StartProxy(t, harness.ProxyOptions{Flags: s.flags(plainPort)})
	secured := z.StartProxy(t, harness.ProxyOptions{Flags: s.flags(saslPort)})
	loads := []zonenet.Load{
		z.StartLoad(t, open.Bootstrap(), topic, zonenet.Library{Driver: harness.FranzGo{}}),
		z.StartLoad(t, secured.Bootstrap(), topic, zonenet.JavaLogin("PLAIN")),
	}
	broker.Stop(t)
	s.Point(t, "replacement.test", z.NewHost())
	broker.StartAs(t, "replacement.test")
	s.cluster.ElectPreferredLeaders(t, topic)

	var readers []*harness.Reader
	for _, l := range loads {
		l.AwaitProgress(t)
		l.Verify(t)
		readers = append(readers, l.Readers...)
	}
	s.cluster.FeedWith(t, topic, zonenet.Evenly())
	s.RequireLocal(t, readers...)
}
