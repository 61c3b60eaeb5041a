package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// ShareFetch and ShareAcknowledge are served only by leaders, and name a new one with its address.
// In ShareFetch that follows the records, and is blanked.

func shareFetchResponse(s *Session, p *pending) error {
	wire.ShareFetchResponse(s.conn.FromBroker(), p.Version)
	return nil
}

func shareAcknowledgeResponse(s *Session, p *pending) error {
	return rewrite(s, p, func(resp *kmsg.ShareAcknowledgeResponse) {
		for i := range resp.NodeEndpoints {
			b := &resp.NodeEndpoints[i]
			s.advertise(p.Note.who, b.NodeID, &b.Host, &b.Port)
		}
	})
}
