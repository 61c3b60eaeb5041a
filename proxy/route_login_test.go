package proxy_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/routing"
)

// loginSetup starts a logged cluster that accepts any login but those that refuses picks, and a warm proxy.
func loginSetup(t *testing.T, sessionMillis int64, refuses func(*call) bool) (*logged, *fixture) {
	l := newLogged(t, scriptedOptions{})
	l.write(100, 0)
	f := l.front(inZone("az2")).warm()
	l.on(func(c *call) bool {
		switch c.key {
		case kmsg.SASLHandshake:
			c.reply(&kmsg.SASLHandshakeResponse{})
		case kmsg.SASLAuthenticate:
			resp := &kmsg.SASLAuthenticateResponse{SessionLifetimeMillis: sessionMillis}
			if refuses != nil && refuses(c) {
				resp.ErrorCode = kerr.SaslAuthenticationFailed.Code
			}
			c.reply(resp)
		default:
			return l.handle(c)
		}
		return true
	})
	return l, f
}

func (c *client) loginWith(mechanism string, tokens ...string) *client {
	c.handshake(1, mechanism)
	for _, token := range tokens {
		c.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte(token)})
	}
	return c
}

// loginsAt lists the tokens that a broker has been sent.
func (l *logged) loginsAt(node int32) (tokens []string) {
	for _, c := range l.matching(func(c *call) bool { return c.key == kmsg.SASLAuthenticate && c.node == node }) {
		tokens = append(tokens, string(c.req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes))
	}
	return tokens
}

func TestClientsLoginIsMadeAgainAtTheFollower(t *testing.T) {
	t.Parallel()
	eachHandshakeVersion(t, func(t *testing.T, version int16) {
		l := newLogged(t, scriptedOptions{sasl: true})
		l.write(1, 0)
		f := l.front(inZone("az2"))
		// Asking for versions shows the proxy, as its own probe may not have yet, that followers serve reads.
		f.bootstrap().as(java).login(1, goodToken).brokers()
		f.broker(leader).login(version, goodToken).reading(4, 0).wantFrom("PLAIN", near)
		equalLists(t, "logins", l.loginsAt(near), goodToken)
	})
}

func TestProxysOwnLoginServesRoutedReads(t *testing.T) {
	t.Parallel()
	l := newLogged(t, scriptedOptions{sasl: true})
	l.write(1, 0)
	l.front(inZone("az2"), holding("secret"), answeringLogins).warm().broker(leader).login(1, "\x00bob\x00other").reading(12, 0).wantFrom("held", near)
	for _, token := range l.loginsAt(near) {
		equal(t, "token", token, goodToken)
	}
}

func TestTwoUsersWithOneNameNeverShareASideConnection(t *testing.T) {
	t.Parallel()
	l, f := loginSetup(t, 0, nil)
	readers := []*logReader{f.broker(leader).loginWith("PLAIN", "alice").reading(12, 0), f.broker(leader).loginWith("PLAIN", "bob").reading(12, 0)}
	for i := range 4 {
		readers[i%2].wantFrom("either", near)
	}
	equalLists(t, "logins", l.loginsAt(near), "alice", "bob")
	fetches := l.fetchesAt(near)
	equal(t, "each has its own", fetches[0].peer == fetches[2].peer && fetches[1].peer == fetches[3].peer && fetches[0].peer != fetches[1].peer, true)
}

func TestSideConnectionsLoginIsRenewedWithTheClients(t *testing.T) {
	t.Parallel()
	l, f := loginSetup(t, 10_000, nil)
	r := f.broker(leader).loginWith("OAUTHBEARER", "first").reading(12, 0)
	r.wantFrom("first token", near)
	r.loginWith("OAUTHBEARER", "first")
	r.wantFrom("the same again", near)
	r.loginWith("OAUTHBEARER", "second")
	r.wantFrom("second token", near)
	f.advance(6 * time.Second)
	r.wantFrom("before the follower's session runs out", near)
	equalLists(t, "logins", l.loginsAt(near), "first", "second", "second")
}

func TestLoginThatAFollowerRefusesIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	l, f := loginSetup(t, 0, func(c *call) bool {
		return c.node == near && string(c.req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) == "expired"
	})
	r := f.broker(leader).loginWith("OAUTHBEARER", "expired").reading(12, 0)
	for range 3 {
		r.wantFrom("refused", leader)
		f.skip(time.Hour)
	}
	equal(t, "is counted", f.Snapshot().Savings.Remaining[routing.UniqueLogin] > 0, true)
	r.loginWith("OAUTHBEARER", "fresh")
	r.wantFrom("a new token", near)
	equalLists(t, "logins", l.loginsAt(near), "expired", "fresh")
}

func TestLoginThatCannotBeRepeatedIsLeftAtTheLeader(t *testing.T) {
	t.Parallel()
	for mechanism, tokens := range map[string][]string{"SCRAM-SHA-512": {"one", "two"}, "GSSAPI": {"one"}, "AWS_MSK_IAM": {"one"}} {
		l, f := loginSetup(t, 0, nil)
		f.broker(leader).loginWith(mechanism, tokens...).reading(12, 0).wantFrom(mechanism, leader)
		equal(t, "requests at the follower", len(l.matching(func(c *call) bool { return c.node == near && c.clientID != ownID })), 0)
		equal(t, "is counted", f.Snapshot().Savings.Remaining[routing.UniqueLogin] > 0, true)
	}
}
