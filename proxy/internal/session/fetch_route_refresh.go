package session

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/proxy/internal/side"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// refreshAt asks a follower about topics, on the side connection of an idle poll. It reports whether it was answered.
func (rt *routed) refreshAt(poll *consumer.Poll, topics []topology.TopicKey) bool {
	s, conn, req := rt.s, rt.sides.Conn(poll.Slot), rt.s.offer.metadataRequest(topics)
	who := s.who.Load()
	conn.Request = codec.Request(req, ownCorrelationID, who.idFor(req.Key()))
	if !conn.SendIfOpen() {
		return false
	}
	s.shared.Counters.Count(stats.Refresh)
	rt.ledger.Asked(len(conn.Request))
	rt.sides.Next(func(slot int) bool { return slot != poll.Slot }, nil)
	resp, err := rt.readMetadata(conn, req.Version)
	if err == nil {
		upstream.Learn(who.View, poll.Broker.Address(), resp, s.shared.Now())
	}
	if conn.Done(err == nil); err != nil {
		rt.fail(poll, err)
		return false
	}
	refreshed(s)
	return true
}

// readMetadata gives what is good until conn.Done.
func (rt *routed) readMetadata(conn *side.Conn, version int16) (*kmsg.MetadataResponse, error) {
	from, size, err := conn.Answer()
	if err != nil {
		return nil, err
	}
	rt.ledger.Told(size)
	if err := checkOwnID(from); err != nil {
		return nil, err
	}
	resp := &kmsg.MetadataResponse{Version: version}
	from.Tags(resp.IsFlexible())
	body := from.Rest()
	if from.Drop(); from.Err() != nil {
		return nil, from.Err()
	}
	return resp, codec.DecodeBody(resp, body)
}

func checkOwnID(from *wire.Stream) error {
	if wire.ResponseHeader(from) != ownCorrelationID && from.Err() == nil {
		return errOutOfOrder
	}
	return nil
}
