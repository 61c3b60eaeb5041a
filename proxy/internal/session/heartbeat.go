package session

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
)

// Heartbeats go on while fetches hang, so they carry the proxy's questions, and an error in one sends a member
// looking for its coordinator. In the newer protocols they also join and leave, which is never refused. In
// ConsumerGroupHeartbeat a null rack means unchanged.

// heartbeatWithin is several of any library's default intervals.
const heartbeatWithin = 12 * time.Second

// member is what a connection has done at a coordinator. Session.mu guards it.
type member struct {
	// atCoordinator is set, by the request pump, at a group member's or a transaction's first request.
	atCoordinator bool
	// owesNotice is set from a drain until the client has been told that its coordinator is going.
	owesNotice bool
	heartbeats uint32
}

func (s *Session) reachesCoordinator() {
	if !s.member.atCoordinator {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.member.atCoordinator = true
		// A lost request would start a rebalance.
		s.conn.DrainInLull()
	}
}

func relayClassicHeartbeat(s *Session, r *request) error {
	return relayHeartbeat(s, r, true, func(code int16) kmsg.Response { return &kmsg.HeartbeatResponse{ErrorCode: code} })
}

func relayConsumerHeartbeat(s *Session, r *request) error {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	decoded := s.decodeRequest(r, req)
	if own := codec.Text(req.RackID); decoded && (req.MemberEpoch == 0 || req.RackID != nil) {
		r.who = s.identifyAs(r.who.id, own)
		if zone := r.who.zoneForRack(own); zone != "" {
			// The broker runs the assignor.
			req.RackID = &zone
			r.body.With = req.AppendTo(nil)
		}
	}
	return relayHeartbeat(s, r, decoded && req.MemberEpoch > 0, func(code int16) kmsg.Response {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: code}
	})
}

func relayShareHeartbeat(s *Session, r *request) error {
	req := kmsg.NewPtrShareGroupHeartbeatRequest()
	return relayHeartbeat(s, r, s.decodeRequest(r, req) && req.MemberEpoch > 0, func(code int16) kmsg.Response {
		return &kmsg.ShareGroupHeartbeatResponse{ErrorCode: code}
	})
}

func relayHeartbeat(s *Session, r *request, mayRefuse bool, refusal func(code int16) kmsg.Response) error {
	if s.shared.Discovery.ClaimDoubt(r.who.serving) {
		refresh(s, nil)
	}
	if !mayRefuse {
		return s.forward(r)
	}
	err := countHeartbeat(s, r.who)
	if err == nil {
		return s.forward(r)
	}
	resp := refusal(err.Code)
	resp.SetVersion(r.Version)
	return s.reply(r, resp)
}

// countHeartbeat gives the error, if any, to answer it with.
func countHeartbeat(s *Session, who *identity) *kerr.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.member.heartbeats++
	if s.member.owesNotice && !s.conn.Refusing() {
		// It commits on this connection, and then closes it.
		s.member.owesNotice = false
		s.conn.HoldDrain(nextStepWithin)
		return kerr.CoordinatorNotAvailable
	}
	if claimHeartbeatRefusal(s, who) {
		return kerr.NotCoordinator
	}
	return nil
}
