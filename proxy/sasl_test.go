package proxy_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/proxy"
)

func (c *client) handshake(version int16, mechanism string) int16 {
	c.t.Helper()
	return c.ask(&kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism}).(*kmsg.SASLHandshakeResponse).ErrorCode
}

// sendLogin sends a PLAIN login after a handshake of this version, and leaves the last reply unread.
func (c *client) sendLogin(version int16, token string) {
	c.t.Helper()
	equal(c.t, "handshake error", c.handshake(version, "PLAIN"), 0)
	if version == 0 {
		c.write(sized([]byte(token)))
	} else {
		c.send(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)})
	}
}

func (c *client) loginError() int16 {
	c.t.Helper()
	return c.receive(sentRequest{requestAt(kmsg.SASLAuthenticate, 2), c.sent}).(*kmsg.SASLAuthenticateResponse).ErrorCode
}

func (c *client) login(version int16, token string) *client {
	c.t.Helper()
	if c.sendLogin(version, token); version == 0 {
		equal(c.t, "raw reply", string(c.readFrame()), string(sized(nil)))
	} else {
		equal(c.t, "login error", c.loginError(), 0)
	}
	return c
}

func eachHandshakeVersion(t *testing.T, test func(t *testing.T, version int16)) {
	t.Run("raw tokens", func(t *testing.T) { test(t, 0) })
	t.Run("framed tokens", func(t *testing.T) { test(t, 1) })
}

func TestLoginPassesThrough(t *testing.T) {
	t.Parallel()
	eachHandshakeVersion(t, func(t *testing.T, version int16) {
		brokers := newScripted(t, scriptedOptions{sasl: true})
		f := brokers.front()
		c := f.bootstrap()
		c.ask(apiVersions())
		equalLists(t, "brokers", c.login(version, goodToken).brokers(), "proxy.test:19000", "proxy.test:19001", "proxy.test:19002")
		equal(t, "node", f.broker(2).login(version, goodToken).reaches(brokers), 2)
		f.wantNoFailure()
	})
}

func TestRefusedLoginReachesTheClient(t *testing.T) {
	t.Parallel()
	f := newScripted(t, scriptedOptions{sasl: true}).front()
	// On a broker's port of a cold proxy, this is the reply that is withheld.
	for _, c := range []*client{f.bootstrap(), f.consumer(1)} {
		c.sendLogin(1, "wrong")
		equal(t, "error", c.loginError(), kerr.SaslAuthenticationFailed.Code)
		c.wantClosed()
	}
	f.wantNoFailure()
}

func TestClientLogsInAgainMidStream(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{sasl: true})
	c := brokers.front(inZone("az2")).consumer(0).login(1, goodToken)
	sent := c.send(fetch(16), &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"},
		&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(goodToken)}, produce(1, noise(1, 1<<20)))
	for _, request := range sent {
		c.receive(request)
	}
	keys := keysOf(brokers.matching(func(c *call) bool { return c.clientID == "app" }))
	equalLists(t, "last requests", keys[len(keys)-4:], kmsg.Fetch, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.Produce)
}

func TestColdProxyKeepsALoginMadeAtTheRightBroker(t *testing.T) {
	t.Parallel()
	eachHandshakeVersion(t, func(t *testing.T, version int16) {
		brokers := newScripted(t, scriptedOptions{sasl: true})
		equal(t, "node", brokers.front().consumer(0).login(version, goodToken).reaches(brokers), 0)
	})
}

func TestColdProxyNeverFinishesALoginAtTheWrongBroker(t *testing.T) {
	t.Parallel()
	eachHandshakeVersion(t, func(t *testing.T, version int16) {
		brokers := newScripted(t, scriptedOptions{sasl: true})
		f := brokers.front()
		c := f.consumer(2)
		c.sendLogin(version, goodToken)
		_, _ = c.Write(requestFrame(9, c.id, produce(0, nil)))
		c.wantClosed()
		f.wantFailure(ending.WrongBroker, "must now reconnect")
		equal(t, "writes", len(brokers.seen(kmsg.Produce)), 0)
		equal(t, "node on the next try", f.broker(2).login(version, goodToken).reaches(brokers), 2)
	})
}

// loginOfAStranger gives a connection to node 2 of a cold proxy, whose login has just been made at node 0.
func loginOfAStranger(t *testing.T) (*scripted, *fixture, *client) {
	brokers := newScripted(t, scriptedOptions{sasl: true})
	f := brokers.front()
	c := f.broker(2)
	equal(t, "handshake", c.handshake(1, "PLAIN"), 0)
	login := c.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte(goodToken)}).(*kmsg.SASLAuthenticateResponse)
	equal(t, "error", login.ErrorCode, 0)
	equal(t, "session, in milliseconds", login.SessionLifetimeMillis, 1)
	return brokers, f, c
}

func TestColdProxyTurnsAnUnknownLibraryAwayBeforeItsLogin(t *testing.T) {
	t.Parallel()
	f := newScripted(t, scriptedOptions{sasl: true}).front()
	c := f.broker(2)
	c.send(apiVersions())
	c.wantClosed()
	f.wantCloses(ending.BrokersUnknown, 1)
	f.advance(time.Second)
	f.broker(2).ask(apiVersions())
}

func TestColdProxyCutsNoLoginOfALibraryThatMayNotTryAgain(t *testing.T) {
	t.Parallel()
	brokers, f, c := loginOfAStranger(t)
	equal(t, "node after its next login", c.login(1, goodToken).reaches(brokers), 2)
	f.wantNoFailure()
	c.Close()
	f.awaitConnections(0)
}

func TestWriteUnderAnExpiredLoginFollowsTheNext(t *testing.T) {
	t.Parallel()
	brokers, _, c := loginOfAStranger(t)
	c.send(produce(0, []byte("hasty")))
	c.login(1, goodToken).ask(produce(1, []byte("next")))
	wantWrites(t, brokers, [][]byte{[]byte("hasty"), []byte("next")})
	equal(t, "node", brokers.seen(kmsg.Produce)[0].node, 2)
}

func TestExpiredLoginAtTheWrongBrokerCarriesNothing(t *testing.T) {
	t.Parallel()
	brokers, _, c := loginOfAStranger(t)
	c.send(produce(1, nil))
	c.wantClosed()
	write := brokers.last(kmsg.Produce)
	equal(t, "the write went to the right broker, which wants a login", write.node == 2 && !write.loggedIn, true)
}

func TestColdProxySpendsOneLoginForConnectionsThatOpenTogether(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{sasl: true})
	f := brokers.front()
	first, second := f.broker(1).as(librdkafka), f.broker(2)
	greeting := second.send(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: librdkafka[0], ClientSoftwareVersion: librdkafka[1]})
	eventually(t, "both are known", func() bool { return f.Snapshot().OpenConnections == 2 })
	first.sendLogin(1, goodToken)
	first.wantClosed()
	second.receive(greeting[0])
	equal(t, "node", second.login(1, goodToken).reaches(brokers), 2)
	f.wantFailure(ending.WrongBroker, "port 19001")
}

func TestClusterThatStopsAskingForALoginIsListedAgain(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{sasl: true})
	f := brokers.front()
	equal(t, "the proxy finds that it needs a login", f.ListBrokers(), upstream.ErrNeedsLogin)
	brokers.loginOptional.Store(true)
	f.bootstrap().brokers()
	brokers.add(3)
	equal(t, "new node", f.broker(3).reaches(brokers), 3)
}

func TestOldAddressIsConfirmedBeforeALoginFinishes(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{sasl: true})
	f := brokers.front()
	f.consumer(0).login(1, goodToken).reaches(brokers)
	brokers.swapAddresses(0, 1)
	f.skip(time.Minute)
	c := f.consumer(0)
	c.sendLogin(1, goodToken)
	c.wantClosed()
	equal(t, "node on the next try", f.broker(0).login(1, goodToken).reaches(brokers), 0)
}

func TestColdProxyGivesUpOnABrokerThatStopsAnswering(t *testing.T) {
	t.Parallel()
	const soon = 300 * time.Millisecond
	for unanswered, test := range map[kmsg.Key]struct {
		limits proxy.Limits
		cause  ending.Cause
		says   string
	}{
		kmsg.SASLAuthenticate: {proxy.Limits{}, ending.Stalled, "the broker has answered nothing"},
		kmsg.Metadata:         {proxy.Limits{HandshakeTimeout: soon}, ending.HandshakeTimeout, "did not answer the proxy's Metadata"},
	} {
		brokers := newScripted(t, scriptedOptions{sasl: true})
		brokers.on(func(c *call) bool { return c.key == unanswered })
		f := brokers.front(limited(test.limits))
		c := f.consumer(0)
		c.sendLogin(1, goodToken)
		if test.cause == ending.Stalled {
			brokers.last(unanswered)
			f.advanceUntil("the stall is noticed", func() bool { return len(f.warnings()) > 0 })
		}
		c.wantClosed()
		f.wantFailure(test.cause, test.says)
	}
}

func TestClientThatLeavesInsideItsLastTokenIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	f := newScripted(t, scriptedOptions{sasl: true}).front()
	c := f.consumer(0)
	c.handshake(0, "PLAIN")
	c.write(sized([]byte(goodToken))[:8])
	c.closeWrite()
	c.wantClosed()
	f.awaitConnections(0)
}

func TestRefusedHandshakeLetsNoRequestPassAsAToken(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, func(cfg *proxy.Config) { cfg.ForbiddenKeys = []int16{kmsg.DeleteTopics.Int16()} })
	c := f.bootstrap()
	equal(t, "error", c.handshake(0, "PLAIN"), kerr.IllegalSaslState.Code)
	equal(t, "first broker", c.brokers()[0], "proxy.test:19000")
	c.send(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}, requestAt(kmsg.DeleteTopics, 4))
	c.rest()
	f.wantFailure(ending.Forbidden, "DeleteTopics")
	equal(t, "deletions", len(brokers.seen(kmsg.DeleteTopics)), 0)
}

func TestRawTokensOfAnUnknownMechanismAreRefused(t *testing.T) {
	t.Parallel()
	f := newScripted(t, scriptedOptions{sasl: true}).front()
	c := f.bootstrap()
	c.send(&kmsg.SASLHandshakeRequest{Mechanism: "GSSAPI"})
	c.wantClosed()
	f.wantFailure(ending.SASL, `"GSSAPI" needs SaslHandshake v1`)
}

func holding(password string) option {
	return func(cfg *proxy.Config) { cfg.SASL = plain.Auth{User: "alice", Pass: password}.AsMechanism() }
}

func answeringLogins(cfg *proxy.Config) { cfg.AnswerSASL = true }

func TestProxyLogsInForItsClients(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{sasl: true})
	c := brokers.front(holding("secret")).broker(2)
	c.ask(apiVersions())
	equal(t, "node", c.reaches(brokers), 2)
}

func TestProxysWrongPasswordIsNamed(t *testing.T) {
	t.Parallel()
	f := newScripted(t, scriptedOptions{sasl: true}).front(holding("guess"))
	c := f.bootstrap()
	c.send(metadata())
	c.wantClosed()
	f.wantFailure(ending.SASL, "refused the PLAIN login: wrong password")
	wantError(t, f.Ready(), "wrong password")
}

func TestProxysWrongMechanismIsNamed(t *testing.T) {
	t.Parallel()
	f := newScripted(t, scriptedOptions{sasl: true}).front(func(cfg *proxy.Config) {
		cfg.SASL = scram.Auth{User: "alice", Pass: "secret"}.AsSha256Mechanism()
	})
	f.bootstrap().send(metadata())
	f.wantFailure(ending.SASL, "offers the mechanisms [PLAIN], not SCRAM-SHA-256")
}

func TestProxyLogsInAgainBetweenAClientsRequests(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{sasl: true, sessionMillis: 1000})
	f := brokers.front(holding("secret"))
	c := f.broker(1)
	var writes [][]byte
	for _, renewals := range []int{0, 1} {
		first, second := noise(len(writes), 100), noise(len(writes)+1, 100)
		writes = append(writes, first, second)
		c.receive(c.send(produce(0, first), produce(1, second))[1])
		equal(t, "renewals", len(brokers.seen(kmsg.SASLAuthenticate)), renewals)
		f.advance(2 * time.Second)
	}
	wantWrites(t, brokers, writes)
}

// changeable is a login whose principal may differ each time.
type changeable struct{ sasl.Mechanism }

func (changeable) KeepsPrincipal() bool { return false }

func TestLoginThatCannotBeRenewedEndsBetweenRequests(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{sasl: true, sessionMillis: 1000})
	f := brokers.front(holding("secret"), func(cfg *proxy.Config) { cfg.SASL = changeable{cfg.SASL} })
	c := f.broker(1)
	c.ask(produce(1, []byte("first")))
	f.advance(2 * time.Second)
	c.wantClosed()
	c.send(produce(0, []byte("crossed the close")))
	wantWrites(t, brokers, [][]byte{[]byte("first"), []byte("crossed the close")})
	equal(t, "renewals", len(brokers.seen(kmsg.SASLHandshake)), 0)
	f.wantCloses(ending.LoginExpiring, 1)
}

func TestRefusedRenewalIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{sasl: true, sessionMillis: 1000})
	brokers.on(answering(kmsg.SASLAuthenticate.Int16(), &kmsg.SASLAuthenticateResponse{ErrorCode: kerr.SaslAuthenticationFailed.Code}))
	f := brokers.front(holding("secret"))
	c := f.broker(1)
	c.brokers()
	f.advance(2 * time.Second)
	c.send(metadata())
	c.wantClosed()
	c = f.broker(1)
	c.brokers()
	f.advance(2 * time.Second)
	c.wantClosed()
	f.wantCloses(ending.LoginExpiring, 1)
}

func TestClientsLoginIsRefusedWhereTheProxyHoldsOne(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{sasl: true})
	f := brokers.front(holding("secret"))
	c := f.bootstrap()
	equal(t, "error", c.handshake(1, "PLAIN"), kerr.IllegalSaslState.Code)
	c.wantClosed()
	f.wantFailure(ending.SASL, "sasl-answer-locally")
}

func TestLoginIsAnsweredLocally(t *testing.T) {
	t.Parallel()
	eachHandshakeVersion(t, func(t *testing.T, version int16) {
		brokers := newScripted(t, scriptedOptions{sasl: true})
		c := brokers.front(holding("secret"), answeringLogins).broker(1)
		equal(t, "node", c.login(version, "\x00any\x00thing").reaches(brokers), 1)
		equal(t, "handshakes forwarded", len(brokers.seen(kmsg.SASLHandshake)), 0)
	})
}

func TestLocalAnswerIsOfferedWhateverTheBrokerHas(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t, answeringLogins)
	brokers.on(answering(kmsg.ApiVersions.Int16(), &kmsg.ApiVersionsResponse{
		ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: kmsg.SASLHandshake.Int16(), MinVersion: 1, MaxVersion: 1}},
	}))
	var fromV0 []kmsg.Key
	for _, api := range f.bootstrap().ask(apiVersions()).(*kmsg.ApiVersionsResponse).ApiKeys {
		equal(t, "oldest version", api.MinVersion, 0)
		fromV0 = append(fromV0, kmsg.Key(api.ApiKey))
	}
	equalLists(t, "keys", fromV0, kmsg.SASLHandshake, kmsg.SASLAuthenticate)
}

func TestLocalAnswerIsRefused(t *testing.T) {
	t.Parallel()
	t.Run("to SCRAM", func(t *testing.T) {
		_, f := setup(t, answeringLogins)
		equal(t, "error", f.bootstrap().handshake(1, "SCRAM-SHA-256"), kerr.UnsupportedSaslMechanism.Code)
		f.wantFailure(ending.SASL, "serves only")
	})
	t.Run("to a token with no handshake", func(t *testing.T) {
		_, f := setup(t, answeringLogins)
		f.bootstrap().send(requestAt(kmsg.SASLAuthenticate, 1))
		f.wantFailure(ending.SASL, "no handshake")
	})
	t.Run("through a balancer", func(t *testing.T) {
		_, f := setup(t, answeringLogins, behindBalancer)
		c := f.bootstrap()
		c.write(proxyHeader(t, 2, netip.MustParseAddr("127.0.0.1")))
		equal(t, "error", c.handshake(1, "PLAIN"), kerr.IllegalSaslState.Code)
	})
}
