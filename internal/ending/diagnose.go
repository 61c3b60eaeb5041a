package ending

import (
	"encoding/binary"
	"errors"
	"net"
	"slices"

	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// Classify names what a Stream found wrong with a peer's frames.
func Classify(err error, malformed Cause) error {
	switch {
	case IsFailure(err):
	case errors.Is(err, wire.ErrMalformed):
		return Failure{malformed, err}
	case errors.Is(err, wire.ErrTooLarge), errors.Is(err, wire.ErrNoMemory):
		return Failure{DecodeLimit, err}
	}
	return err
}

// RefusedByTLS names a broker's TLS alert. In TLS 1.3, one that refuses the proxy's
// certificate comes only after the handshake.
func RefusedByTLS(err error) error {
	if op := (*net.OpError)(nil); errors.As(err, &op) && op.Op == "remote error" {
		return Failf(TLS, "the broker refused the TLS session; if it wants a client certificate, check tls-client-cert-file: %w", err)
	}
	return err
}

// ForeignProtocol recognises other protocols by the bytes that Kafka would take
// for a length. It gives nil for all else.
func ForeignProtocol(size int, peer string) error {
	var head [4]byte
	binary.BigEndian.PutUint32(head[:], uint32(size))
	switch {
	case (head[0] == 0x15 || head[0] == 0x16) && head[1] == 3:
		return Failf(TLS, "the %s speaks TLS, but the proxy is set to speak plaintext to it", peer)
	case string(head[:]) == "PROX" || string(head[:]) == "\r\n\r\n":
		return Failf(ProxyProtocol, "the %s sent a PROXY header, but is not listed in proxy-protocol-from", peer)
	case slices.Contains([]string{"GET ", "POST", "HEAD", "PUT ", "OPTI", "PRI ", "CONN", "DELE", "PATC", "HTTP"}, string(head[:])):
		cause := BadRequest
		if peer != "client" {
			cause = BadResponse
		}
		return Failf(cause, "the %s speaks HTTP, not Kafka", peer)
	}
	return nil
}
