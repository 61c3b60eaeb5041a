package proxy

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
)

// maxSnapshotClients bounds Snapshot.Clients.
const maxSnapshotClients = 100

// totals are a Server's counters.
type totals struct {
	connections [routing.NumSources]atomic.Uint64
	events      [NumEvents]atomic.Uint64
	failures    [NumCauses]atomic.Uint64
	closes      [NumCloseReasons]atomic.Uint64
	latency     [NumRequestKinds]histogram

	mu      sync.Mutex
	names   []string
	traffic map[zones]*Traffic
	savings tally
}

func (t *totals) add(flow zones, toBroker, toClient uint64, savings tally) {
	t.mu.Lock()
	defer t.mu.Unlock()
	flow = zones{t.label(flow.client), t.label(flow.proxy), t.label(flow.broker)}
	if t.traffic == nil {
		t.traffic = map[zones]*Traffic{}
	}
	if t.traffic[flow] == nil {
		t.traffic[flow] = &Traffic{ClientZone: flow.client, ProxyZone: flow.proxy, BrokerZone: flow.broker}
	}
	t.traffic[flow].ToBroker += toBroker
	t.traffic[flow].ToClient += toClient
	t.savings.add(savings)
}

func (t *totals) label(zone string) string {
	switch {
	case zone == "" || slices.Contains(t.names, zone):
	case len(t.names) < MaxZones:
		t.names = append(t.names, zone)
	default:
		t.events[EventZoneOverflow].Add(1)
		return OtherZone
	}
	return zone
}

type histogram struct {
	buckets [NumBuckets]atomic.Uint64
	sum     atomic.Int64
}

func (h *histogram) observe(d time.Duration) {
	h.buckets[min(bits.Len64(uint64(max(d-1, 0)/BucketBound(0))), NumBuckets-1)].Add(1)
	h.sum.Add(int64(d))
}

func load(into []uint64, from []atomic.Uint64) {
	for i := range from {
		into[i] = from[i].Load()
	}
}

// Snapshot gathers the counters. It visits every connection and cached client.
func (s *Server) Snapshot() Snapshot {
	conns := s.openConns()
	for _, c := range conns {
		c.mu.Lock()
		c.settleLedger()
		c.mu.Unlock()
	}
	current, t := s.settings.Load(), &s.totals
	snap := Snapshot{
		Started: s.started, Settings: current.Settings, Backend: cmp.Or(s.cfg.Backend.Name, "kafka"),
		ProxyZone: current.Policy.Rack(current.Policy.OwnZone), OpenConnections: len(conns),
		Brokers: s.brokerStatus(), Clients: s.clients.costliest(),
		BrokerConnections: int(s.brokerConnections.Load()), SafeToStop: s.safeToStop.Load(),
	}
	load(snap.Connections[:], t.connections[:])
	load(snap.Events[:], t.events[:])
	load(snap.Failures[:], t.failures[:])
	load(snap.Closes[:], t.closes[:])
	for kind := range t.latency {
		load(snap.Latency[kind].Buckets[:], t.latency[kind].buckets[:])
		snap.Latency[kind].Sum = time.Duration(t.latency[kind].sum.Load())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	snap.Savings = t.savings.report()
	for _, flow := range t.traffic {
		snap.Traffic = append(snap.Traffic, *flow)
	}
	slices.SortFunc(snap.Traffic, func(a, b Traffic) int {
		return cmp.Or(cmp.Compare(a.ClientZone, b.ClientZone), cmp.Compare(a.ProxyZone, b.ProxyZone), cmp.Compare(a.BrokerZone, b.BrokerZone))
	})
	return snap
}

func (s *Server) brokerStatus() (all []BrokerStatus) {
	for _, b := range s.topology.Brokers().All() {
		status := BrokerStatus{ID: b.ID, Address: b.Address(), Rack: b.Rack, Live: b.Live}
		if m, ok := s.cfg.mapping(b); ok {
			_, status.Port, _ = splitHostPort(cmp.Or(m.Advertise, m.Listen))
		} else if s.cfg.SNIRouting {
			status.Port = addrPort(s.Addr()).Port()
		} else {
			status.Port = s.portOf(b.ID)
		}
		all = append(all, status)
	}
	return all
}

func (cs *clients) costliest() []ClientStatus {
	type ranked struct {
		*client
		crossing, avoided uint64
	}
	var all []ranked
	for _, c := range cs.cache.Values() {
		c.mu.Lock()
		all = append(all, ranked{c, c.savings.crossing(), c.savings.report().Avoided})
		c.mu.Unlock()
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.crossing, a.crossing), cmp.Compare(b.avoided, a.avoided))
	})
	top := make([]ClientStatus, min(len(all), maxSnapshotClients))
	for i := range top {
		c := all[i]
		c.mu.Lock()
		top[i] = ClientStatus{
			Addr: c.key.addr, ID: c.key.id, Software: strings.TrimSpace(c.software + " " + c.version),
			Zone: c.where.Zone, Source: c.where.Source, Since: c.since, Savings: c.savings.report(),
		}
		c.mu.Unlock()
	}
	return top
}
