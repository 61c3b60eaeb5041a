package zonecluster

import (
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Flow is one kind of request from one client.id to one broker.
type Flow struct {
	ClientID string
	Broker   int32
	Rack     string
	Key      kmsg.Key
}

// Bytes counts whole frames, as the broker read and wrote them, and the requests among them.
type Bytes struct{ ToBroker, ToClient, Requests uint64 }

// Traffic is what the brokers have exchanged with their clients.
type Traffic map[Flow]Bytes

// Traffic gives the bytes since the start, or since ResetTraffic.
func (c *Cluster) Traffic() Traffic {
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	return maps.Clone(c.meter.traffic)
}

// ResetTraffic sets the counters to zero, so that a steady state can be measured.
func (c *Cluster) ResetTraffic() {
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	clear(c.meter.traffic)
}

// Split sums one client.id's requests of one kind, and their responses, by
// whether the broker is in zone.
func (t Traffic) Split(clientID string, key kmsg.Key, zone string) (local, remote uint64) {
	for flow, b := range t {
		switch {
		case flow.ClientID != clientID || flow.Key != key:
		case flow.Rack == zone:
			local += b.ToBroker + b.ToClient
		default:
			remote += b.ToBroker + b.ToClient
		}
	}
	return local, remote
}

type meter struct {
	racks []string

	mu      sync.Mutex
	traffic Traffic
}

func (m *meter) add(x Exchange, b Bytes) {
	flow := Flow{ClientID: x.ClientID, Broker: x.Broker, Rack: m.racks[x.Broker], Key: kmsg.Key(x.Request.Key())}
	m.mu.Lock()
	defer m.mu.Unlock()
	sum := m.traffic[flow]
	m.traffic[flow] = Bytes{ToBroker: sum.ToBroker + b.ToBroker, ToClient: sum.ToClient + b.ToClient, Requests: sum.Requests + min(b.ToBroker, 1)}
}
