package session

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing/consumer"
)

// A routed client has no fetch session, and names all of its partitions each time. If it has
// asked for one, each side connection keeps its own, so that brokers get only the changes.

const sessionsVersion = 7

var errSessionLost = errors.New("the broker has dropped the fetch session")

// sideSession is the fetch session of one slot.
type sideSession struct {
	broker  int32
	version int16
	*wire.FetchSession
}

// sessionFor gives nil if the poll is to have none.
func (rt *routed) sessionFor(poll *consumer.Poll) *wire.FetchSession {
	version := rt.request.Version
	for poll.Slot >= len(rt.sessions) {
		rt.sessions = append(rt.sessions, sideSession{})
	}
	switch held := &rt.sessions[poll.Slot]; {
	case version < sessionsVersion || !rt.s.reads.wantsSession:
		*held = sideSession{}
	case held.broker != poll.Broker.ID || held.version != version:
		*held = sideSession{poll.Broker.ID, version, &wire.FetchSession{}}
	}
	return rt.sessions[poll.Slot].FetchSession
}

// followSession takes an answer's head, and reports whether the answer may leave out partitions.
func (rt *routed) followSession(poll *consumer.Poll, head wire.FetchResponse) (sparse bool, err error) {
	session := rt.sessions[poll.Slot].FetchSession
	if session == nil {
		return false, nil
	}
	sparse = session.Incremental()
	if session.Answered(head); poll.Home && poll.Abandoned() {
		// The leader would not repeat the watermarks that are thrown away with this.
		session.Restart()
	}
	switch head.Error {
	case kerr.FetchSessionIDNotFound.Code, kerr.InvalidFetchSessionEpoch.Code, kerr.FetchSessionTopicIDError.Code:
		if sparse {
			err = errSessionLost
		}
	}
	return sparse, err
}

// restartSession is for a poll of which it is not known what the broker has seen.
func (rt *routed) restartSession(poll *consumer.Poll) {
	if session := rt.sessions[poll.Slot].FetchSession; session != nil {
		session.Restart()
	}
}
