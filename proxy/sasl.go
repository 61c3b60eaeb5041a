package proxy

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/routing/library"
)

// mechanism is what the proxy must know of a SASL mechanism to follow a login.
type mechanism struct {
	name string
	// tokens counts what the client sends.
	tokens int8
	// answerable is set if success can be faked without a secret, by sending accepted.
	answerable bool
	accepted   string
}

var mechanisms = []mechanism{
	{name: "PLAIN", tokens: 1, answerable: true},
	{name: "OAUTHBEARER", tokens: 1, answerable: true},
	{name: "AWS_MSK_IAM", tokens: 1, answerable: true, accepted: `{"version":"2020_10_22","request-id":"zoneproxy"}`},
	{name: "SCRAM-SHA-256", tokens: 2},
	{name: "SCRAM-SHA-512", tokens: 2},
}

// saslState follows the client's login, and the proxy's own.
type saslState struct {
	// mechanism is nil if it is not one of mechanisms.
	mechanism  *mechanism
	tokensLeft int8
	// raw is set while tokens come with no header, as they do after SaslHandshake v0.
	raw     bool
	started bool
	// tentative is set until the broker is known to be the one that the client wants.
	tentative bool
	// moving is set from a login at the wrong broker until the next, and keptWrites are what came between.
	moving     bool
	keptWrites []byte
}

func precedesLogin(key kmsg.Key) bool {
	return key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
}

// awaitsLogin reports whether the client has yet to finish a login that is needed.
func (c *conn) awaitsLogin() bool {
	return c.sasl.tokensLeft > 0 || !c.sasl.started && c.server.scout.needsLogin.Load()
}

func (c *conn) attendToLogin(r *request) error {
	if c.sasl.tentative {
		if precedesLogin(kmsg.Key(r.Key)) {
			return nil
		}
		// The end of this login could not be told, so the first request waits instead.
		return c.confirmBroker()
	}
	if c.mustRenewLogin() {
		return c.renewLogin()
	}
	return nil
}

func (c *conn) relayHandshake(r *request) error {
	req := kmsg.NewPtrSASLHandshakeRequest()
	if !c.decodeRequest(r, req) {
		return failf(CauseBadRequest, "malformed SaslHandshake")
	}
	c.sasl.started, c.sasl.mechanism, c.sasl.tokensLeft = true, nil, 0
	if i := slices.IndexFunc(mechanisms, func(m mechanism) bool { return m.name == req.Mechanism }); i >= 0 {
		c.sasl.mechanism, c.sasl.tokensLeft = &mechanisms[i], mechanisms[i].tokens
	}
	c.sasl.raw = r.Version == 0
	c.awaitStep(nextStepWithin)
	switch {
	case c.answersLogins():
		return c.answerHandshake(r)
	case c.sasl.raw && c.sasl.mechanism == nil:
		return failf(CauseSASL, "%q needs SaslHandshake v1 to pass through: the end of its tokens cannot be told in v0", clip(req.Mechanism))
	}
	if c.forward(r, relayed); !c.sasl.raw {
		return nil
	}
	// A broker that refuses goes on reading requests, which must not pass unread as tokens.
	_, err := c.settle()
	c.sasl.raw = c.handshakeAccepted.Load()
	return err
}

// answersLogins reports whether the client's SASL stops here. After the proxy's own
// login, a broker would take it for a change of user.
func (c *conn) answersLogins() bool { return c.server.cfg.AnswerSASL || c.server.cfg.SASL != nil }

func (c *conn) answerHandshake(r *request) error {
	resp := &kmsg.SASLHandshakeResponse{Version: r.Version}
	for _, m := range mechanisms {
		if m.answerable {
			resp.SupportedMechanisms = append(resp.SupportedMechanisms, m.name)
		}
	}
	var refusal error
	switch {
	case !c.server.cfg.AnswerSASL || !c.source.IsLoopback() || c.forwarded:
		resp.ErrorCode, resp.SupportedMechanisms = kerr.IllegalSaslState.Code, nil
		refusal = failf(CauseSASL, "the client sent SASL, but the proxy logs in for it: turn the client's SASL off, or on loopback set sasl-answer-locally")
	case c.sasl.mechanism == nil || !c.sasl.mechanism.answerable:
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		refusal = failf(CauseSASL, "sasl-answer-locally serves only %v", resp.SupportedMechanisms)
	}
	if err := c.reply(r, resp); err != nil {
		return err
	}
	return refusal
}

// relayToken relays a SaslAuthenticate request or a raw token.
func (c *conn) relayToken(r *request) error {
	last := c.sasl.tokensLeft == 1
	c.sasl.tokensLeft -= min(c.sasl.tokensLeft, 1)
	c.sasl.raw = c.sasl.raw && !last
	if last {
		defer c.awaitStep(0)
	} else {
		c.awaitStep(nextStepWithin)
	}
	switch {
	case c.answersLogins() && !last:
		return failf(CauseSASL, "a SASL token came with no handshake")
	case c.answersLogins() && r.Key == rawToken:
		c.fromClient.DropRest()
		return c.answer(kbin.AppendBytes(nil, []byte(c.sasl.mechanism.accepted)))
	case c.answersLogins():
		return c.reply(r, &kmsg.SASLAuthenticateResponse{Version: r.Version, SASLAuthBytes: []byte(c.sasl.mechanism.accepted)})
	case !last || !c.sasl.tentative:
		if c.forward(r, relayed); last {
			c.sendKeptWrites()
		}
		return nil
	}
	// Once the client has this reply it may write, so the broker is checked first.
	c.forward(r, withheld)
	reply, err := c.settle()
	if err != nil || reply == nil {
		return err
	}
	const versionWithLifetime = 1
	err = c.confirmBroker()
	f, failed := errors.AsType[failure](err)
	switch {
	case err == nil:
		c.sendKeptWrites()
		return c.answer(reply)
	case failed && f.cause == CauseWrongBroker && !c.library().Has(library.RetriesLogin) && r.Key != rawToken && r.Version >= versionWithLifetime:
		return c.moveLogin(r, reply)
	}
	return err
}

// loginRefused reads the last reply of a login, while the request goroutine waits for it.
func (c *conn) loginRefused(p *pending, frame []byte) bool {
	token := frame[4:]
	if p.key != rawToken {
		decoded, _, _ := decodeResponse(frame, p.key, p.version)
		resp, ok := decoded.(*kmsg.SASLAuthenticateResponse)
		if !ok || resp.ErrorCode != 0 {
			return true
		}
		token = resp.SASLAuthBytes
	}
	// OAUTHBEARER refuses with a challenge.
	return c.sasl.mechanism.name == "OAUTHBEARER" && len(token) > 0
}

// noteServed takes a response to a request that needs a login where there is one.
func (c *conn) noteServed() {
	if s := c.server; !c.handshakeAccepted.Load() && s.scout.needsLogin.CompareAndSwap(true, false) {
		s.log.Info("the brokers no longer ask for SASL")
	}
}

func (c *conn) noteHandshake(resp *kmsg.SASLHandshakeResponse) {
	c.handshakeAccepted.Store(resp.ErrorCode == 0)
	if resp.ErrorCode == 0 && !c.server.scout.needsLogin.Swap(true) {
		c.server.log.Info("the brokers ask for SASL, which is passed through", zap.Strings("mechanisms", resp.SupportedMechanisms))
	}
}
