package upstream

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/zoneproxy/zoneproxy/internal/ending"
)

// Login authenticates the proxy to the broker at address. It gives the time after
// which that must be done again, or zero for never.
func Login(ctx context.Context, broker kmsg.Requestor, mechanism sasl.Mechanism, address string) (renewIn time.Duration, err error) {
	refused := func(err error) (time.Duration, error) {
		return 0, ending.Failf(ending.SASL, "%s login at %s: %w", mechanism.Name(), address, err)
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
		return 0, ending.Failf(ending.SASL, "%s offers the mechanisms %v, not %s: %w", address, handshake.SupportedMechanisms, mechanism.Name(), err)
	}
	for done := false; !done || len(token) > 0; {
		resp, err := (&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: token}).RequestWith(ctx, broker)
		if err != nil {
			return refused(err)
		}
		if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
			if resp.ErrorMessage != nil {
				return 0, ending.Failf(ending.SASL, "%s refused the %s login: %s (%w)", address, mechanism.Name(), *resp.ErrorMessage, err)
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

// KeepsPrincipal reports false if mechanism knows that a renewal would be refused.
func KeepsPrincipal(mechanism sasl.Mechanism) bool {
	keeper, knows := mechanism.(principalKeeper)
	return !knows || keeper.KeepsPrincipal()
}
