package session

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/codec"
	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/routing/library"
)

// SaslAuthenticate carries a token, as does a frame with no header after SaslHandshake v0. Once a client has
// the last reply it may write, so at a broker that may be the wrong one that reply waits until this is known.

func relayToken(s *Session, r *request) error {
	l, answers := &s.login, s.shared.answersLogins()
	first, last := l.mechanism != nil && l.tokensLeft == l.mechanism.tokens, l.tokensLeft == 1
	l.tokensLeft -= min(l.tokensLeft, 1)
	l.raw = l.raw && !last
	if last {
		defer s.holdDrain(0)
	} else {
		s.holdDrain(nextStepWithin)
	}
	if first && !answers && l.mechanism.user != nil {
		readFirstToken(s, r)
	}
	switch {
	case answers && !last:
		return ending.Failf(ending.SASL, "a SASL token came with no handshake")
	case answers && r.Key == relay.RawToken:
		s.conn.FromClient().DropRest()
		return s.conn.InTurn(relay.Frame(kbin.AppendBytes(nil, []byte(l.mechanism.accepted))))
	case answers:
		return s.reply(r, &kmsg.SASLAuthenticateResponse{Version: r.Version, SASLAuthBytes: []byte(l.mechanism.accepted)})
	case last && l.tentative:
		return finishTentativeLogin(s, r)
	}
	s.send(r, false)
	if last {
		sendKeptWrites(s)
	}
	return nil
}

// readFirstToken takes the user's name, which cannot change on a connection.
func readFirstToken(s *Session, r *request) {
	l, req := &s.login, &kmsg.SASLAuthenticateRequest{}
	switch {
	case r.Key == relay.RawToken:
		req.SASLAuthBytes = s.conn.FromClient().Rest()
	case !s.decodeRequest(r, req):
		l.replay, l.unique = nil, true
		return
	}
	if user := l.mechanism.user(string(req.SASLAuthBytes)); user != "" && !s.attribution.served.Load() {
		// A part of the token would keep the password in memory.
		s.attribution.user.Store(new(strings.Clone(clip(user))))
	}
	if l.mechanism.repeatable && !s.shared.Backend.NoFollowers {
		l.keep(req.SASLAuthBytes)
	}
}

// keep holds the token for as long as the connection lasts, or until the client logs in with another.
// It is used only once this broker has answered a later request, which shows that it was accepted.
func (l *login) keep(token []byte) {
	if !l.replay.Is(l.mechanism.name, token) {
		l.replay, l.unique = upstream.NewReplay(l.mechanism.name, token), false
	}
}

func finishTentativeLogin(s *Session, r *request) error {
	r.response = captureSuccess
	s.send(r, false)
	reply, err := s.awaitCaptured()
	if err != nil || reply == nil {
		return err
	}
	const versionWithLifetime = 1
	switch err = (connector{s, r}).confirm(); {
	case err == nil:
		sendKeptWrites(s)
		return s.conn.InTurn(relay.Frame(reply))
	case ending.IsFailure(err, ending.WrongBroker) && !s.library().Has(library.RetriesLogin) && r.Key != relay.RawToken && r.Version >= versionWithLifetime:
		return moveLogin(s, r, reply)
	}
	return err
}

// captureSuccess passes a refusal on. The request pump is waiting, so its login can be read.
func captureSuccess(s *Session, p *pending) error {
	from := s.conn.FromBroker()
	token := from.Rest()
	if from.Err() != nil {
		return from.Err()
	}
	if p.Key != relay.RawToken {
		decoded, _, _ := codec.DecodeResponse(from.Held(), p.Key, p.Version)
		resp, ok := decoded.(*kmsg.SASLAuthenticateResponse)
		if !ok || resp.ErrorCode != 0 {
			return passResponse(s, p)
		}
		token = resp.SASLAuthBytes
	}
	// OAUTHBEARER refuses with a challenge.
	if s.login.mechanism.name == "OAUTHBEARER" && len(token) > 0 {
		return passResponse(s, p)
	}
	return captureResponse(s, p)
}

// moveLogin finishes a login at the wrong broker, since a close in its place is fatal to some
// libraries. The session that it grants is already over, so the client logs in again before
// it sends anything, and that login goes to the right broker.
func moveLogin(s *Session, r *request, reply []byte) error {
	decoded, head, err := codec.DecodeResponse(reply, r.Key, r.Version)
	resp, ok := decoded.(*kmsg.SASLAuthenticateResponse)
	if !ok {
		return err
	}
	s.link.Store(nil)
	if err := s.conn.Detach(); err != nil {
		return err
	}
	s.login.tentative, s.login.moving, resp.SessionLifetimeMillis = false, true, 1
	return s.answerWith(head, resp)
}

// keepWrite holds back a write with acks=0 that came within that session's millisecond,
// as an old Sarama's can. The right broker would drop it unless the login came first.
func keepWrite(s *Session, r *request) error {
	if limit := s.shared.DecodedBytes; len(s.login.keptWrites)+r.Size > limit {
		return ending.Failf(ending.DecodeLimit, "over %d bytes of writes came under an expired login", limit)
	}
	from := s.conn.FromClient()
	from.Rest()
	if from.Err() != nil {
		return from.Err()
	}
	frame := slices.Clone(from.Drop())
	if tag := r.tag(); tag.With != nil {
		frame = slices.Replace(frame, tag.At.From, tag.At.To, tag.With...)
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	}
	s.login.keptWrites = append(s.login.keptWrites, frame...)
	return nil
}

// sendKeptWrites follows the last token of a login.
func sendKeptWrites(s *Session) {
	s.conn.FromClient().Emit(s.login.keptWrites)
	s.login.moving, s.login.keptWrites = false, nil
}
