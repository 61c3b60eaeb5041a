package topology

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"time"
)

// NoBrokerID stands where a node id is absent or unknown.
const NoBrokerID = -1

// Broker is one node of the cluster.
type Broker struct {
	ID   int32
	Host string
	Port int32
	Rack string
	// Live is false once the cluster has stopped listing the broker.
	Live bool
	// Since is when Live last changed, or zero if the broker was in the first listing.
	Since time.Time
}

// Address gives host:port.
func (b Broker) Address() string { return net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))) }

// Brokers is the cluster at one moment. It never changes: a new value means news.
type Brokers struct {
	all   []Broker
	racks []string
	zones []string
}

// NewBrokers sorts and keeps all.
func NewBrokers(all []Broker) *Brokers {
	slices.SortFunc(all, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	brokers := &Brokers{all: all}
	for _, b := range all {
		if b.Rack != "" && !slices.Contains(brokers.racks, b.Rack) {
			brokers.racks = append(brokers.racks, b.Rack)
		}
		if b.Rack != "" && b.Live && !slices.Contains(brokers.zones, b.Rack) {
			brokers.zones = append(brokers.zones, b.Rack)
		}
	}
	return brokers
}

// All lists live and lately dead brokers by id. The caller must not change it.
func (b *Brokers) All() []Broker { return b.all }

// Racks lists the racks of All.
func (b *Brokers) Racks() []string { return b.racks }

// LiveRacks lists the racks that have a live broker.
func (b *Brokers) LiveRacks() []string { return b.zones }

// ByID finds a broker.
func (b *Brokers) ByID(id int32) (Broker, bool) {
	i, ok := slices.BinarySearchFunc(b.all, id, func(b Broker, id int32) int { return cmp.Compare(b.ID, id) })
	if !ok {
		return Broker{ID: NoBrokerID}, false
	}
	return b.all[i], true
}

// ByAddress finds the broker at host:port, a live one if there is a choice.
func (b *Brokers) ByAddress(address string) (Broker, bool) {
	found := Broker{ID: NoBrokerID}
	for _, broker := range b.all {
		if !found.Live && broker.Address() == address {
			found = broker
		}
	}
	return found, found.ID != NoBrokerID
}
