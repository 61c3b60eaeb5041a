package session

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/ending"
)

// SaslHandshake names the mechanism, and may come again in mid-stream (KIP-368). After v0 the
// tokens have no header, so their number must be known.

// mechanism is what the proxy must know of a SASL mechanism to follow a login.
type mechanism struct {
	name string
	// tokens counts what the client sends.
	tokens int8
	// answerable is set if success can be faked without a secret, by sending accepted.
	answerable bool
	accepted   string
	// repeatable is set if its token names no broker and no challenge, and so is good at any.
	repeatable bool
	// user, unless nil, reads the first token.
	user func(token string) string
}

var mechanisms = []mechanism{
	{name: "PLAIN", tokens: 1, answerable: true, repeatable: true, user: plainUser},
	{name: "OAUTHBEARER", tokens: 1, answerable: true, repeatable: true, user: bearerUser},
	{name: "AWS_MSK_IAM", tokens: 1, answerable: true, accepted: `{"version":"2020_10_22","request-id":"zoneproxy"}`},
	{name: "SCRAM-SHA-256", tokens: 2, user: scramUser},
	{name: "SCRAM-SHA-512", tokens: 2, user: scramUser},
}

func relayHandshake(s *Session, r *request) error {
	req, l := kmsg.NewPtrSASLHandshakeRequest(), &s.login
	if !s.decodeRequest(r, req) {
		return ending.Failf(ending.BadRequest, "malformed SaslHandshake")
	}
	l.started, l.raw, l.mechanism, l.tokensLeft = true, r.Version == 0, nil, 0
	if i := slices.IndexFunc(mechanisms, func(m mechanism) bool { return m.name == req.Mechanism }); i >= 0 {
		l.mechanism, l.tokensLeft = &mechanisms[i], mechanisms[i].tokens
	}
	if !s.shared.answersLogins() && (l.mechanism == nil || !l.mechanism.repeatable) {
		l.replay, l.unique = nil, true
	}
	s.holdDrain(nextStepWithin)
	switch {
	case s.shared.answersLogins():
		return answerHandshake(s, r)
	case !l.raw:
		return s.forward(r)
	case l.mechanism == nil:
		return ending.Failf(ending.SASL, "%q needs SaslHandshake v1 to pass through: the end of its tokens cannot be told in v0", clip(req.Mechanism))
	}
	// A broker that refuses goes on reading requests, which must not pass unread as tokens.
	s.send(r, false)
	err := s.conn.AwaitResponses()
	l.raw = l.accepted.Load()
	return err
}

func answerHandshake(s *Session, r *request) error {
	resp := &kmsg.SASLHandshakeResponse{Version: r.Version}
	for _, m := range mechanisms {
		if m.answerable {
			resp.SupportedMechanisms = append(resp.SupportedMechanisms, m.name)
		}
	}
	var refusal error
	switch {
	case !s.shared.AnswerSASL || !s.origin.Source.IsLoopback() || s.origin.Forwarded:
		resp.ErrorCode, resp.SupportedMechanisms = kerr.IllegalSaslState.Code, nil
		refusal = ending.Failf(ending.SASL, "the client sent SASL, but the proxy logs in for it: turn the client's SASL off, or on loopback set sasl-answer-locally")
	case s.login.mechanism == nil || !s.login.mechanism.answerable:
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		refusal = ending.Failf(ending.SASL, "sasl-answer-locally serves only %v", resp.SupportedMechanisms)
	}
	return cmp.Or(s.reply(r, resp), refusal)
}

func handshakeResponse(s *Session, p *pending) error {
	return rewrite(s, p, func(resp *kmsg.SASLHandshakeResponse) {
		s.login.accepted.Store(resp.ErrorCode == 0)
		if resp.ErrorCode == 0 && !s.shared.Discovery.NeedsLogin.Swap(true) {
			s.shared.Log.Info("the brokers ask for SASL, which is passed through", zap.Strings("mechanisms", resp.SupportedMechanisms))
		}
	})
}
