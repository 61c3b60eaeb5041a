package proxy

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// moveLogin finishes a login at the wrong broker, since a close in its place is fatal to some
// libraries. The session that it grants is already over, so the client logs in again before
// it sends anything, and that login goes to the right broker.
func (c *conn) moveLogin(r *request, reply []byte) error {
	decoded, head, err := decodeResponse(reply, r.Key, r.Version)
	resp, ok := decoded.(*kmsg.SASLAuthenticateResponse)
	if !ok {
		return err
	}
	if err := c.detach(); err != nil {
		return err
	}
	c.sasl.tentative, c.sasl.moving, resp.SessionLifetimeMillis = false, true, 1
	return c.answer(appendBody(slices.Clone(head), resp))
}

// keepWrite holds back a write with acks=0 that came within that session's millisecond,
// as an old Sarama's can. The right broker would drop it unless the login came first.
func (c *conn) keepWrite(r *request) error {
	if limit := c.server.cfg.Limits.DecodedBytes; len(c.sasl.keptWrites)+r.size > limit {
		return failf(CauseDecodeLimit, "over %d bytes of writes came under an expired login", limit)
	}
	if c.fromClient.Rest(); c.fromClient.Err() != nil {
		return c.fromClient.Err()
	}
	frame := slices.Clone(c.fromClient.Drop())
	if tag := r.tag(); tag.With != nil {
		frame = slices.Replace(frame, tag.At.From, tag.At.To, tag.With...)
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	}
	c.sasl.keptWrites = append(c.sasl.keptWrites, frame...)
	return nil
}

// sendKeptWrites follows the last token of a login.
func (c *conn) sendKeptWrites() {
	c.fromClient.Emit(c.sasl.keptWrites)
	c.sasl.moving, c.sasl.keptWrites = false, nil
}
