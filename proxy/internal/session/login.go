package session

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/zoneproxy/zoneproxy/internal/upstream"
)

const (
	// nextStepWithin is how long a drain waits for the next request of a login or a rebalance.
	nextStepWithin = 5 * time.Second
	// handshakeWithin is the same after ApiVersions, which need not be followed by anything.
	handshakeWithin = time.Second
)

// login follows the client's login, and the proxy's own. The request pump owns all but the atomics.
type login struct {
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
	// replay is the client's login, for side connections. unique is set if it has one that cannot serve for them.
	replay *upstream.Replay
	unique bool

	// accepted is the broker's answer to the latest SaslHandshake.
	accepted atomic.Bool
	// renewAt is the uptime at which the proxy must log in again, or zero.
	renewAt atomic.Int64
}

// awaited reports whether the client has yet to finish a login that is needed.
func (l *login) awaited(sh *Shared) bool {
	return l.tokensLeft > 0 || !l.started && sh.Discovery.NeedsLogin.Load()
}

// answersLogins reports whether the client's SASL stops here. After the proxy's own
// login, a broker would take it for a change of user.
func (sh *Shared) answersLogins() bool { return sh.AnswerSASL || sh.Upstream.SASL != nil }

func (sh *Shared) mayRenewLogins() bool {
	return upstream.KeepsPrincipal(sh.Upstream.SASL) && !sh.renewalRefused.Load()
}

func (l *login) renewIn(sh *Shared, d time.Duration) {
	if d > 0 {
		d += sh.uptime()
	}
	l.renewAt.Store(int64(d))
}

func (l *login) renewalDue(sh *Shared) bool {
	at := l.renewAt.Load()
	return at != 0 && int64(sh.uptime()) >= at
}

func (l *login) mustRenew(sh *Shared) bool { return l.renewalDue(sh) && sh.mayRenewLogins() }

// runsOut reports whether the connection must end while its login is still good.
func (l *login) runsOut(sh *Shared) bool { return l.renewalDue(sh) && !sh.mayRenewLogins() }

// renewLogin logs the proxy in again, ahead of the client's request.
func renewLogin(s *Session) error {
	sh := s.shared
	ctx, cancel := context.WithTimeout(sh.ctx, sh.HandshakeTimeout)
	defer cancel()
	renewIn, err := upstream.Login(ctx, asker{s}, sh.Upstream.SASL, s.link.Load().dialled)
	if errors.Is(err, kerr.SaslAuthenticationFailed) && !sh.renewalRefused.Swap(true) {
		sh.Log.Warn("a broker refused to renew a login, so from now on connections are closed between requests before theirs run out")
	}
	s.login.renewIn(sh, renewIn)
	return err
}
