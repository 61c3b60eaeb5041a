package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

// login authenticates the proxy to the broker at address. It gives the time after
// which that must be done again, or zero for never.
func login(ctx context.Context, broker kmsg.Requestor, mechanism sasl.Mechanism, address string) (renewIn time.Duration, err error) {
	refused := func(err error) (time.Duration, error) {
		return 0, failf(CauseSASL, "%s login at %s: %w", mechanism.Name(), address, err)
	}
	// Credentials may be slow to come, and a broker allows nothing else mid-login.
	session, token, err := mechanism.Authenticate(ctx, address)
	if err != nil {
		return refused(err)
	}
	handshake, err := (&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()}).RequestWith(ctx, broker)
	if err != nil {
		return refused(err)
	}
	if err := kerr.ErrorForCode(handshake.ErrorCode); err != nil {
		return 0, failf(CauseSASL, "%s offers the mechanisms %v, not %s: %w", address, handshake.SupportedMechanisms, mechanism.Name(), err)
	}
	for done := false; !done || len(token) > 0; {
		resp, err := (&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: token}).RequestWith(ctx, broker)
		if err != nil {
			return refused(err)
		}
		if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
			if resp.ErrorMessage != nil {
				return 0, failf(CauseSASL, "%s refused the %s login: %s (%w)", address, mechanism.Name(), *resp.ErrorMessage, err)
			}
			return refused(err)
		}
		renewIn = renewal(time.Duration(resp.SessionLifetimeMillis) * time.Millisecond)
		if done {
			break
		}
		if done, token, err = session.Challenge(resp.SASLAuthBytes); err != nil {
			return refused(err)
		}
	}
	return renewIn, nil
}

// renewal leaves time for requests that are queued at the broker when it is due.
func renewal(lifetime time.Duration) time.Duration {
	// Kafka closes a connection that logs in twice within a second.
	const soonest = time.Second + 10*time.Millisecond
	if lifetime <= 0 {
		return 0
	}
	return max(lifetime/2, lifetime-time.Minute, soonest)
}

// A principalKeeper is a sasl.Mechanism that knows whether its next login will be
// as the same principal. Brokers refuse a renewal under another.
type principalKeeper interface{ KeepsPrincipal() bool }

func (s *Server) mayRenewLogins() bool {
	keeper, knows := s.cfg.SASL.(principalKeeper)
	return (!knows || keeper.KeepsPrincipal()) && !s.renewalRefused.Load()
}

func (c *conn) renewLoginIn(d time.Duration) {
	if d > 0 {
		d += c.server.uptime()
	}
	c.renewAt.Store(int64(d))
}

func (c *conn) renewalDue() bool {
	at := c.renewAt.Load()
	return at != 0 && int64(c.server.uptime()) >= at
}

func (c *conn) mustRenewLogin() bool { return c.renewalDue() && c.server.mayRenewLogins() }

// loginRunsOut reports whether the connection must end while its login is still good.
func (c *conn) loginRunsOut() bool { return c.renewalDue() && !c.server.mayRenewLogins() }

// renewLogin logs in again, ahead of the client's request.
func (c *conn) renewLogin() error {
	s := c.server
	ctx, cancel := context.WithTimeout(s.ctx, s.cfg.Limits.HandshakeTimeout)
	defer cancel()
	renewIn, err := login(ctx, c, s.cfg.SASL, c.broker.dialled)
	if errors.Is(err, kerr.SaslAuthenticationFailed) && !s.renewalRefused.Swap(true) {
		s.log.Warn("a broker refused to renew a login, so from now on connections are closed between requests before theirs run out")
	}
	c.renewLoginIn(renewIn)
	return err
}
