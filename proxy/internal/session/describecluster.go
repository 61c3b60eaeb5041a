package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// DescribeCluster lists brokers, and from v2 DescribeQuorum lists controllers, which have no endpoint on the proxy.

func describeClusterResponse(s *Session, p *pending) error {
	return rewrite(s, p, func(resp *kmsg.DescribeClusterResponse) {
		for i := range resp.Brokers {
			b := &resp.Brokers[i]
			s.advertise(p.Note.who, b.NodeID, &b.Host, &b.Port)
		}
	})
}

func describeQuorumResponse(s *Session, p *pending) error {
	return rewrite(s, p, func(resp *kmsg.DescribeQuorumResponse) {
		for i := range resp.Nodes {
			if p.Note.who.Mode != routing.Bypass {
				resp.Nodes[i].Listeners = nil
			}
		}
	})
}
