package proxy

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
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
func (c *conn) cannotLeave(who *identity) bool {
	return who.placedByAddress(&c.server.cfg.Backend) && who.cluster.rules.state != rulesUnset && !c.library().Has(library.AsksAnyBroker)
}

// leaderFate is forLeaver if the leaders in a Metadata response must not be dialled.
func (c *conn) leaderFate(who *identity) fate {
	if who.heldBack && who.client.claimHeldBackNotice() {
		c.server.log.Warn("a client stays despite bypass, since AutoMQ may give it other leaders than it gives the proxy: "+
			"point its bootstrap address at the brokers", zap.Stringer("client", c.source), zap.String("client_id", clip(who.id)))
	}
	if who.Mode == routing.Bypass && who.placedByAddress(&c.server.cfg.Backend) && c.library().Has(library.AsksAnyBroker) {
		return forLeaver
	}
	return relayed
}

func (c *conn) showWayOut(who *identity, resp *kmsg.MetadataResponse) {
	if !c.library().Has(library.HoldsUnled) {
		c.aliasLeaders(who, resp)
		return
	}
	hideLeaders(resp)
	if c.endpoint.kind == anyBroker && len(resp.Topics) > 0 {
		// While this connection is open, some libraries would ask no other.
		c.startDrain(CloseBypass)
	}
}

func hideLeaders(resp *kmsg.MetadataResponse) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			t.Partitions[i].Leader, t.Partitions[i].ErrorCode = routing.NoBrokerID, kerr.LeaderNotAvailable.Code
		}
	}
}

// aliasLeaders keeps a client's records on the proxy until it asks a real broker. The real
// addresses come only with the next answer: franz-go takes in addresses before leaders.
func (c *conn) aliasLeaders(who *identity, resp *kmsg.MetadataResponse) {
	if len(resp.Topics) == 0 {
		return
	}
	first := who.client.aliasedUnder.Swap(who.settings) != who.settings
	for i, alias := range slices.Clone(resp.Brokers) {
		if c.advertiseProxy(who, alias.NodeID, &alias.Host, &alias.Port); first {
			resp.Brokers[i] = alias
		}
		alias.NodeID += aliasBase
		resp.Brokers = append(resp.Brokers, alias)
	}
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.Leader != routing.NoBrokerID {
				p.Leader += aliasBase
			}
		}
	}
}
