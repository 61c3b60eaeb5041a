package load

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/bench/internal/frame"
)

const clientID = "bench-client-1"

// call is a request that is encoded once and sent many times, by one goroutine.
type call struct {
	req   kmsg.Request
	frame []byte
	check func(kmsg.Response) error
	// passed are the last responses that check accepted, after their correlation ids. Two sources answer in turn.
	passed [2][]byte
}

func newCall[R kmsg.Response](req kmsg.Request, check func(R) error) *call {
	return &call{
		req:   req,
		frame: frame.EncodeRequest(clientID, req),
		check: func(resp kmsg.Response) error { return check(resp.(R)) },
	}
}

// verify covers every byte, yet decodes only a response that it has not seen.
func (c *call) verify(response []byte) error {
	if body := response[frame.ResponseRest:]; bytes.Equal(body, c.passed[0]) || bytes.Equal(body, c.passed[1]) {
		return nil
	}
	response = bytes.Clone(response)
	resp, err := frame.DecodeResponse(response, c.req)
	if err != nil {
		return err
	}
	if err := c.check(resp); err != nil {
		return fmt.Errorf("%s response: %w", kmsg.NameForKey(c.req.Key()), err)
	}
	c.passed = [2][]byte{response[frame.ResponseRest:], c.passed[0]}
	return nil
}

type conn struct {
	net.Conn
	reader         *frame.Reader
	sent, received uint32
}

// send writes each request by itself, as Kafka's clients do.
func (c *conn) send(call *call) error {
	binary.BigEndian.PutUint32(call.frame[frame.RequestID:], c.sent)
	c.sent++
	_, err := c.Write(call.frame)
	return err
}

func (c *conn) receive(call *call) error {
	response, err := c.reader.Next()
	if err != nil {
		return fmt.Errorf("reading a %s response: %w", kmsg.NameForKey(call.req.Key()), err)
	}
	if id := binary.BigEndian.Uint32(response[frame.ResponseID:]); id != c.received {
		return fmt.Errorf("a response has correlation id %d, not %d", id, c.received)
	}
	c.received++
	return call.verify(response)
}

func (c *conn) exchange(call *call) error {
	if err := c.send(call); err != nil {
		return err
	}
	return c.receive(call)
}
