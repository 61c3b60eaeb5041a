package proxy

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// relayLookup relays a request whose response names brokers without listing them all.
// A broker's port can depend on the others' ids, so those must be known by then.
func (c *conn) relayLookup(r *request) {
	if time.Since(c.server.topology.Heard()) > brokersLast && c.server.cfg.BrokerPorts.Len() > 0 && !c.server.cfg.SNIRouting {
		c.refresh(nil, metadataWithRacks)
	}
	c.forward(r, relayed)
}

// relayEndpoints rewrites the responses in which addresses are all that the proxy
// cares about, and passes every other response as it is.
func (c *conn) relayEndpoints(p *pending) error {
	switch kmsg.Key(p.key) {
	case kmsg.FindCoordinator:
		return rewrite(c, p, func(resp *kmsg.FindCoordinatorResponse) {
			c.advertise(p.who, resp.NodeID, &resp.Host, &resp.Port)
			for i := range resp.Coordinators {
				b := &resp.Coordinators[i]
				c.advertise(p.who, b.NodeID, &b.Host, &b.Port)
			}
			c.refuseLookup(p.who, resp)
		})
	case kmsg.DescribeCluster:
		return rewrite(c, p, func(resp *kmsg.DescribeClusterResponse) {
			for i := range resp.Brokers {
				b := &resp.Brokers[i]
				c.advertise(p.who, b.NodeID, &b.Host, &b.Port)
			}
		})
	case kmsg.ShareAcknowledge:
		return rewrite(c, p, func(resp *kmsg.ShareAcknowledgeResponse) {
			for i := range resp.NodeEndpoints {
				b := &resp.NodeEndpoints[i]
				c.advertise(p.who, b.NodeID, &b.Host, &b.Port)
			}
		})
	case kmsg.DescribeQuorum:
		return rewrite(c, p, func(resp *kmsg.DescribeQuorumResponse) {
			// Controllers have no endpoint on the proxy.
			for i := range resp.Nodes {
				if p.who.Mode != routing.Bypass {
					resp.Nodes[i].Listeners = nil
				}
			}
		})
	}
	c.broker.stream.PassRest()
	return nil
}

// betweenControllers names the Raft requests whose responses carry addresses.
func betweenControllers(key kmsg.Key) bool {
	switch key {
	case kmsg.Vote, kmsg.BeginQuorumEpoch, kmsg.EndQuorumEpoch, kmsg.FetchSnapshot, kmsg.UpdateRaftVoter:
		return true
	}
	return false
}
