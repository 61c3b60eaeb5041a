// Package ending names why a connection ends: a Failure, or a Reason for which the proxy
// closes a sound one. Any other error is a peer going away, as peers do.
package ending

import (
	"errors"
	"fmt"
	"slices"
)

// Cause says why a connection was refused or ended early.
type Cause uint8

// The causes.
const (
	BadRequest Cause = iota
	BadResponse
	FrameLimit
	DecodeLimit
	ConnectionLimit
	HandshakeTimeout
	Stalled
	TLS
	ProxyProtocol
	Forbidden
	SASL
	Unreachable
	WrongBroker
	PortCollision
	Accept
	NumCauses
)

func (c Cause) String() string {
	return [...]string{
		"bad_request", "bad_response", "frame_limit", "decode_limit", "connection_limit",
		"handshake_timeout", "stalled", "tls", "proxy_protocol", "forbidden", "sasl",
		"broker_unreachable", "wrong_broker", "port_collision", "accept",
	}[c]
}

// Failure is an error worth a warning and a count.
type Failure struct {
	Cause Cause
	Err   error
}

func (f Failure) Error() string { return f.Err.Error() }

func (f Failure) Unwrap() error { return f.Err }

// Failf makes a Failure as fmt.Errorf makes an error.
func Failf(cause Cause, format string, args ...any) error {
	return Failure{cause, fmt.Errorf(format, args...)}
}

// IsFailure reports whether err is a Failure with one of these causes, or with any if none is given.
func IsFailure(err error, causes ...Cause) bool {
	f, failed := errors.AsType[Failure](err)
	return failed && (len(causes) == 0 || slices.Contains(causes, f.Cause))
}
