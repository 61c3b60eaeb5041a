package upstream

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sasl"
)

// Replay is a client's login of one token, as PLAIN and OAUTHBEARER have, to be made again at another broker.
type Replay struct {
	mechanism string
	token     []byte
}

// NewReplay keeps a copy of token.
func NewReplay(mechanism string, token []byte) *Replay {
	return &Replay{mechanism, slices.Clone(token)}
}

// Is reports whether r, which may be nil, is this very login.
func (r *Replay) Is(mechanism string, token []byte) bool {
	return r != nil && r.mechanism == mechanism && slices.Equal(r.token, token)
}

// Name implements sasl.Mechanism.
func (r *Replay) Name() string { return r.mechanism }

// Authenticate implements sasl.Mechanism.
func (r *Replay) Authenticate(context.Context, string) (sasl.Session, []byte, error) {
	return r, r.token, nil
}

// Challenge implements sasl.Session. OAUTHBEARER refuses with a challenge.
func (r *Replay) Challenge(reply []byte) (done bool, token []byte, err error) {
	if len(reply) > 0 {
		return false, nil, kerr.SaslAuthenticationFailed
	}
	return true, nil, nil
}

// IsRefusal reports whether a broker has said no to a login, as opposed to not answering.
func IsRefusal(err error) bool {
	return errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, kerr.UnsupportedSaslMechanism) || errors.Is(err, kerr.IllegalSaslState)
}
