package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// LocalShare is the least share of its bytes that a steered client must move within its own zone.
const LocalShare = 0.99

type flow struct {
	broker   *Broker
	source   string
	clientID string
	key      kmsg.Key
}

type tally struct{ requests, requestBytes, responseBytes int64 }

// A ledger holds all that a cluster's taps have counted.
type ledger struct {
	mu      sync.Mutex
	clients map[string]map[flow]tally // by client.id
}

func newLedger() *ledger { return &ledger{clients: map[string]map[flow]tally{}} }

func (l *ledger) add(f flow, more tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clients[f.clientID] == nil {
		l.clients[f.clientID] = map[flow]tally{}
	}
	sum := l.clients[f.clientID][f]
	l.clients[f.clientID][f] = tally{sum.requests + more.requests, sum.requestBytes + more.requestBytes, sum.responseBytes + more.responseBytes}
}

func (l *ledger) of(clientID string) map[flow]tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	flows := map[flow]tally{}
	for id, own := range l.clients {
		if strings.Contains(id, clientID) {
			maps.Copy(flows, own)
		}
	}
	return flows
}

// A Meter reads one client's traffic as the brokers saw it, in whole frames.
type Meter struct {
	ledger   *ledger
	clientID string
	baseline map[flow]tally
}

// Meter covers every client.id that contains clientID, from the cluster's start or the last Reset.
func (c *Cluster) Meter(clientID string) *Meter { return &Meter{ledger: c.ledger, clientID: clientID} }

// Reset starts a new measurement.
func (m *Meter) Reset() { m.baseline = m.ledger.of(m.clientID) }

// Reads counts the bytes of Fetch and ShareFetch responses.
func (m *Meter) Reads() ByZone {
	return m.sum(func(t tally) int64 { return t.responseBytes }, kmsg.Fetch, kmsg.ShareFetch)
}

// Fetches is Reads without ShareFetch, which only leaders serve.
func (m *Meter) Fetches() ByZone {
	return m.sum(func(t tally) int64 { return t.responseBytes }, kmsg.Fetch)
}

// Writes counts the bytes of Produce requests.
func (m *Meter) Writes() ByZone {
	return m.sum(func(t tally) int64 { return t.requestBytes }, kmsg.Produce)
}

// Traffic counts the bytes of these kinds of request, and of their responses.
func (m *Meter) Traffic(keys ...kmsg.Key) ByZone {
	return m.sum(func(t tally) int64 { return t.requestBytes + t.responseBytes }, keys...)
}

// Requests counts requests of these kinds.
func (m *Meter) Requests(keys ...kmsg.Key) ByZone {
	return m.sum(func(t tally) int64 { return t.requests }, keys...)
}

func (m *Meter) sum(field func(tally) int64, keys ...kmsg.Key) ByZone {
	sums := ByZone{}
	for f, now := range m.ledger.of(m.clientID) {
		if slices.Contains(keys, f.key) {
			sums[f.broker.Zone] += field(now) - field(m.baseline[f])
		}
	}
	return sums
}

// Load counts all requests, and the bytes of them and their responses.
func (m *Meter) Load() (requests, bytes int64) {
	return m.Requests(allKeys()...).Total(), m.AllTraffic().Total()
}

// AllTraffic is Traffic for every kind of request.
func (m *Meter) AllTraffic() ByZone { return m.Traffic(allKeys()...) }

func allKeys() (keys []kmsg.Key) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		keys = append(keys, key)
	}
	return keys
}

// Sources lists the addresses that the client's requests came from since the last Reset.
func (m *Meter) Sources() []string {
	sources := map[string]bool{}
	for f, now := range m.ledger.of(m.clientID) {
		if now.requests > m.baseline[f].requests {
			sources[f.source] = true
		}
	}
	return slices.Sorted(maps.Keys(sources))
}

// RequireOnlyProxied fails the test unless the client reached the brokers, and only through a proxy.
// A proxy dials from 127.0.0.1, and a client from its zone's address.
func (m *Meter) RequireOnlyProxied(t testing.TB) {
	t.Helper()
	if sources := m.Sources(); !slices.Equal(sources, []string{"127.0.0.1"}) {
		t.Errorf("the brokers saw %s come from %v, want only the proxy's 127.0.0.1", m.clientID, sources)
	}
}

// ReadsOver measures the next window, which it extends until records have flowed.
func (m *Meter) ReadsOver(t testing.TB, window time.Duration) ByZone {
	t.Helper()
	const enoughBytes = 10 * RecordSize
	m.Reset()
	time.Sleep(window)
	Eventually(t, Patience, m.clientID+" reads records", func() error {
		if reads := m.Reads(); reads.Total() < enoughBytes {
			return fmt.Errorf("it read %v", reads)
		}
		return nil
	})
	return m.Reads()
}

// AwaitLocalReads waits for two seconds running in which the client reads from the zone.
// It marks the start of the steady state, which ReadsOver then measures.
func (m *Meter) AwaitLocalReads(t testing.TB, zone Zone, limit time.Duration) {
	t.Helper()
	Eventually(t, limit, fmt.Sprintf("%s reads from %s", m.clientID, zone), func() error {
		// The first may hold only the first response of a client that is still starting.
		for range 2 {
			if reads := m.ReadsOver(t, time.Second); reads.Share(zone) < LocalShare {
				return fmt.Errorf("it read %v", reads)
			}
		}
		return nil
	})
}

// RequireLocalReads waits for the steady state, measures one window of it, and logs and checks the share.
func (m *Meter) RequireLocalReads(t testing.TB, zone Zone, window time.Duration) {
	t.Helper()
	m.AwaitLocalReads(t, zone, Patience/2)
	m.ReadsOver(t, window).RequireLocal(t, zone)
}

// ByZone is a count by the zone of the broker.
type ByZone map[Zone]int64

// Total adds up the zones.
func (z ByZone) Total() (total int64) {
	for _, n := range z {
		total += n
	}
	return total
}

// Minus is what was counted since an earlier reading.
func (z ByZone) Minus(earlier ByZone) ByZone {
	since := ByZone{}
	for zone, n := range z {
		since[zone] = n - earlier[zone]
	}
	return since
}

// Share is the zone's fraction of the total, or 0 if nothing was counted.
func (z ByZone) Share(zone Zone) float64 { return float64(z[zone]) / float64(max(1, z.Total())) }

// RequireLocal logs the zone's share of these bytes, and fails the test if it is below LocalShare.
func (z ByZone) RequireLocal(t testing.TB, zone Zone) {
	t.Helper()
	t.Logf("%.2f%% of %d bytes stayed in %s", 100*z.Share(zone), z.Total(), zone)
	if z.Share(zone) < LocalShare {
		t.Errorf("moved %v, want at least %.0f%% in %s", z, 100*LocalShare, zone)
	}
}

// RequireNoMoreThan fails the test if the brokers moved over 2% more than they did for a direct twin.
func (z ByZone) RequireNoMoreThan(t testing.TB, direct ByZone) {
	t.Helper()
	ratio := float64(z.Total()) / float64(direct.Total())
	if t.Logf("%.3f times the bytes that were moved directly", ratio); ratio > 1.02 {
		t.Errorf("moved %v, and only %v directly", z, direct)
	}
}
