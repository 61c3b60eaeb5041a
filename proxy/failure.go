package proxy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"

	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// failure is an error worth a log line and a count. Any other error that ends
// a connection, but for a closure, is a peer going away, as peers do.
type failure struct {
	cause Cause
	error
}

func (f failure) Unwrap() error { return f.error }

func failf(cause Cause, format string, args ...any) error {
	return failure{cause, fmt.Errorf(format, args...)}
}

func (s *Server) report(err error, fields ...zap.Field) {
	if chosen, ok := errors.AsType[closure](err); ok {
		s.totals.closes[chosen.reason].Add(1)
		s.log.Info(chosen.Error(), fields...)
		return
	}
	var f failure
	if !errors.As(err, &f) {
		s.log.Debug("connection ended", append(fields, zap.Error(err))...)
		return
	}
	s.totals.failures[f.cause].Add(1)
	s.log.Warn("connection failed: "+f.cause.String(), append(fields, zap.String("error", err.Error()))...)
}

// classify names what a Stream found wrong with a peer's frames.
func classify(err error, malformed Cause) error {
	switch {
	case errors.Is(err, wire.ErrMalformed):
		return failure{malformed, err}
	case errors.Is(err, wire.ErrTooLarge), errors.Is(err, wire.ErrNoMemory):
		return failure{CauseDecodeLimit, err}
	}
	return err
}

// refusedByTLS names a broker's TLS alert. In TLS 1.3, one that refuses the proxy's
// certificate comes only after the handshake.
func refusedByTLS(err error) error {
	if op := (*net.OpError)(nil); errors.As(err, &op) && op.Op == "remote error" {
		return failf(CauseTLS, "the broker refused the TLS session; if it wants a client certificate, check tls-client-cert-file: %w", err)
	}
	return err
}

// foreignProtocol recognises other protocols by the bytes that Kafka would take
// for a length. It gives nil for all else.
func foreignProtocol(size int, peer string) error {
	var head [4]byte
	binary.BigEndian.PutUint32(head[:], uint32(size))
	switch {
	case (head[0] == 0x15 || head[0] == 0x16) && head[1] == 3:
		return failf(CauseTLS, "the %s speaks TLS, but the proxy is set to speak plaintext to it", peer)
	case string(head[:]) == "PROX" || string(head[:]) == "\r\n\r\n":
		return failf(CauseProxyProtocol, "the %s sent a PROXY header, but is not listed in proxy-protocol-from", peer)
	case slices.Contains([]string{"GET ", "POST", "HEAD", "PUT ", "OPTI", "PRI ", "CONN", "DELE", "PATC", "HTTP"}, string(head[:])):
		cause := CauseBadRequest
		if peer != "client" {
			cause = CauseBadResponse
		}
		return failf(cause, "the %s speaks HTTP, not Kafka", peer)
	}
	return nil
}
