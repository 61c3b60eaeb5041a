package session

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// FindCoordinator names one broker, or from v4 a list. A broker's port can depend on the
// others' ids, so those must be known by the time of the answer. aiokafka's transactional producer dies if a close leaves it unanswered.

func relayBrokerLookup(s *Session, r *request) error {
	if sh := s.shared; sh.brokersOlderThan(brokersLast) && sh.Layout.Ports.Len() > 0 && !sh.Layout.ByName {
		refresh(s, nil)
	}
	return s.forward(r)
}

func findCoordinatorResponse(s *Session, p *pending) error {
	return rewrite(s, p, func(resp *kmsg.FindCoordinatorResponse) {
		who := p.Note.who
		s.advertise(who, resp.NodeID, &resp.Host, &resp.Port)
		for i := range resp.Coordinators {
			b := &resp.Coordinators[i]
			s.advertise(who, b.NodeID, &b.Host, &b.Port)
		}
		if !claimLookupRefusal(s, who) {
			return
		}
		code := kerr.CoordinatorNotAvailable.Code
		resp.ErrorCode, resp.NodeID, resp.Host, resp.Port = code, topology.NoBrokerID, "", -1
		for i, found := range resp.Coordinators {
			resp.Coordinators[i] = kmsg.FindCoordinatorResponseCoordinator{Key: found.Key, ErrorCode: code, NodeID: topology.NoBrokerID, Port: -1}
		}
	})
}
