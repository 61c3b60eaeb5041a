package relay

import (
	"time"

	"github.com/zoneproxy/zoneproxy/internal/socket"
)

// These let the request pump answer the client from any source but the attached broker.

// InTurn lends write the client's socket once all earlier responses have been sent.
func (c *Conn[N]) InTurn(write func(client socket.Conn) error) error {
	if err := c.AwaitResponses(); err != nil {
		return err
	}
	_ = c.client.SetWriteDeadline(time.Now().Add(c.group.options.StallTimeout))
	defer func() { _ = c.client.SetWriteDeadline(time.Time{}) }()
	return write(c.client.Conn)
}

// Reply drops the client's frame, and has write answer it InTurn.
func (c *Conn[N]) Reply(write func(client socket.Conn) error) error {
	if c.Refusing() {
		// An earlier request may have been dropped, and answers must come in order.
		c.dropRequest()
		return nil
	}
	c.client.Stream.DropRest()
	return c.InTurn(write)
}

// Frame is a write for InTurn or Reply.
func Frame(frame []byte) func(socket.Conn) error {
	return func(client socket.Conn) error { return client.WritePieces([][]byte{frame}) }
}

// Join makes another broker's stream pass to the client, which it may do only between TakeTurn and EndTurn.
func (c *Conn[N]) Join(broker socket.Peer) {
	broker.Stream.To(c.client.Conn, c.group.pipes.Splicer(broker.Conn, c.client.Conn))
}

// TakeTurn waits until all earlier responses have been sent, and counts the client's request as in flight until EndTurn.
// It reports false if a drain drops that request. The handler must notice if what it then sends stalls.
func (c *Conn[N]) TakeTurn() (bool, error) {
	if err := c.AwaitResponses(); err != nil {
		return false, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turnTaken = !c.drain.refusing
	return c.turnTaken, nil
}

// EndTurn follows the answer. If there was none, the request is still to be forwarded.
func (c *Conn[N]) EndTurn(answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turnTaken = false; answered {
		c.halfCloseIfDone()
	}
}
