package session

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// AutoMQ may pick leaders by a client's address, and drops a write with acks=0 that goes to any
// other. The proxy cannot ask from that address. So in bypass it never gives a leader with a real
// address: the client gets the real brokers, and must ask one of them who leads.

// aliasBase plus a node id names that broker's endpoint on the proxy.
const aliasBase = 1 << 30

// placedByAddress reports whether brokers may show this client other leaders at its own address than at the proxy's.
func (w *identity) placedByAddress(configured *routing.Backend) bool {
	if configured.Name == routing.AutoMQ {
		return configured.Dialect.Read(w.id) == ""
	}
	return w.cluster.backend == routing.AutoMQ
}

// cannotLeave reports whether a client in bypass may go on asking the proxy for leaders that it cannot give.
func (w *identity) cannotLeave(configured *routing.Backend) bool {
	return w.placedByAddress(configured) && w.cluster.rules.state != rulesUnset && !w.traits.Has(library.AsksAnyBroker)
}

// showWayOut gives nil unless the leaders in the response must not be dialled.
func showWayOut(s *Session, who *identity) topicEdit {
	if who.heldBack && !who.client.heldBackNoticed.Swap(true) {
		s.shared.Log.Warn("a client stays despite bypass, since AutoMQ may give it other leaders than it gives the proxy: "+
			"point its bootstrap address at the brokers", zap.Stringer("client", s.origin.Source), zap.String("client_id", clip(who.id)))
	}
	switch {
	case who.Mode != routing.Bypass || !who.placedByAddress(&s.shared.Backend) || !who.traits.Has(library.AsksAnyBroker):
		return nil
	case who.traits.Has(library.HoldsUnled):
		return func(_ *identity, resp *kmsg.MetadataResponse) { hideLeaders(s, resp) }
	}
	return func(who *identity, resp *kmsg.MetadataResponse) { aliasLeaders(s, who, resp) }
}

func hideLeaders(s *Session, resp *kmsg.MetadataResponse) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			t.Partitions[i].Leader, t.Partitions[i].ErrorCode = topology.NoBrokerID, kerr.LeaderNotAvailable.Code
		}
	}
	if s.atBootstrap() && len(resp.Topics) > 0 {
		// While this connection is open, some libraries would ask no other.
		s.Drain(ending.Bypass)
	}
}

// aliasLeaders keeps a client's records on the proxy until it asks a real broker. The real
// addresses come only with the next answer: franz-go takes in addresses before leaders.
func aliasLeaders(s *Session, who *identity, resp *kmsg.MetadataResponse) {
	if len(resp.Topics) == 0 {
		return
	}
	first := who.client.aliasedUnder.Swap(who.settings) != who.settings
	for i, alias := range slices.Clone(resp.Brokers) {
		alias.Host, alias.Port = s.endpointOf(who, topology.Broker{ID: alias.NodeID, Host: alias.Host, Port: alias.Port})
		if first {
			resp.Brokers[i] = alias
		}
		alias.NodeID += aliasBase
		resp.Brokers = append(resp.Brokers, alias)
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.Leader != topology.NoBrokerID {
				p.Leader += aliasBase
			}
		}
	}
}
