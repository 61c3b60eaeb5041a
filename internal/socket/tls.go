package socket

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// TLS is a Conn that makes one system call for many records, where crypto/tls
// alone makes one for each.
type TLS struct {
	*tls.Conn
	cipher *cipherConn
	err    error
	// drained is set while crypto/tls holds no whole record.
	drained bool
}

// maxRecordBytes is the most ciphertext in one record.
const maxRecordBytes = 18<<10 + 5

// NewTLS layers TLS over conn, which was made from base. start is tls.Server or
// tls.Client. Call Handshake before anything else.
func NewTLS(conn Conn, base net.Conn, pool *wire.Pool, start func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *TLS {
	cipher := &cipherConn{Conn: base, socket: conn, pool: pool}
	return &TLS{Conn: start(cipher, config), cipher: cipher}
}

// ReadInto decrypts all the records that have arrived and fit.
func (t *TLS) ReadInto(l wire.Lender) (int, error) {
	t.cipher.handshaken = true
	for t.err == nil {
		space, filled := l.Space(), 0
		var err error
		for filled < len(space) && err == nil {
			var n int
			n, err = t.Read(space[filled:])
			filled += n
		}
		if t.drained = errors.Is(err, errNoCiphertext); !t.drained {
			t.err = err
		}
		if filled > 0 {
			return filled, nil
		}
		if t.err == nil {
			// Part of the next record may be here already.
			t.cipher.wanted = min(l.Wanted(), len(space)) - maxRecordBytes
			l.Idle()
			t.err = t.cipher.fill()
		}
	}
	return 0, t.err
}

// WritePieces encrypts pieces and sends them together.
func (t *TLS) WritePieces(pieces [][]byte) error {
	t.cipher.cork()
	var err error
	for i := 0; i < len(pieces) && err == nil; i++ {
		_, err = t.Write(pieces[i])
	}
	if flushErr := t.cipher.uncork(); err == nil {
		return flushErr
	}
	return err
}

// CloseWrite sends TLS's own end of stream, and then TCP's.
func (t *TLS) CloseWrite() error {
	return errors.Join(t.Conn.CloseWrite(), t.cipher.socket.CloseWrite())
}

// Close skips the closing alert, which could wait for the peer. Kafka's frames
// show a cut on their own.
func (t *TLS) Close() error { return t.cipher.socket.Close() }

// SetWriteDeadline goes to the socket, since cipherConn ignores it.
func (t *TLS) SetWriteDeadline(at time.Time) error { return t.cipher.socket.SetWriteDeadline(at) }

// Park needs all that has arrived to have been read.
func (t *TLS) Park(w *Waker, resume func()) bool {
	if !t.drained {
		return false
	}
	t.Release()
	return t.cipher.socket.Park(w, resume)
}

// Await waits for ciphertext.
func (t *TLS) Await() {
	t.Release()
	t.cipher.socket.Await()
}

// Release gives back unread ciphertext.
func (t *TLS) Release() { t.cipher.Idle() }

// noCiphertext is temporary, so crypto/tls keeps its place and can be asked again.
type noCiphertext struct{}

func (noCiphertext) Error() string   { return "no ciphertext has arrived" }
func (noCiphertext) Timeout() bool   { return true }
func (noCiphertext) Temporary() bool { return true }

var errNoCiphertext net.Error = noCiphertext{}

// cipherConn is the connection that crypto/tls sees.
type cipherConn struct {
	net.Conn
	socket Conn
	pool   *wire.Pool

	handshaken bool
	in         *wire.Buffer
	unread     []byte
	wanted     int

	// A read can write too, such as the answer to a key update.
	mu     sync.Mutex
	out    *wire.Buffer
	unsent int
	piece  [1][]byte
}

func (c *cipherConn) Space() []byte {
	if c.in == nil {
		c.in = c.pool.Get()
	}
	return c.in.Bytes
}

func (c *cipherConn) Wanted() int { return c.wanted }

func (c *cipherConn) Idle() {
	if c.in != nil {
		c.pool.Put(c.in)
		c.in, c.unread = nil, nil
	}
}

func (c *cipherConn) fill() error {
	n, err := c.socket.ReadInto(c)
	if err == nil {
		c.unread = c.in.Bytes[:n]
	}
	return err
}

func (c *cipherConn) Read(b []byte) (int, error) {
	if len(c.unread) == 0 {
		if c.handshaken {
			return 0, errNoCiphertext
		}
		if err := c.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *cipherConn) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out != nil && c.unsent+len(b) > len(c.out.Bytes) {
		if err := c.flush(); err != nil {
			return 0, err
		}
	}
	if c.out == nil || len(b) > len(c.out.Bytes) {
		return len(b), c.send(b)
	}
	c.unsent += copy(c.out.Bytes[c.unsent:], b)
	return len(b), nil
}

func (c *cipherConn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out = c.pool.Get()
}

func (c *cipherConn) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.flush()
	c.pool.Put(c.out)
	c.out = nil
	return err
}

func (c *cipherConn) flush() error {
	unsent := c.out.Bytes[:c.unsent]
	if c.unsent = 0; len(unsent) == 0 {
		return nil
	}
	return c.send(unsent)
}

func (c *cipherConn) send(b []byte) error {
	c.piece[0] = b
	err := c.socket.WritePieces(c.piece[:])
	c.piece[0] = nil
	return err
}

// SetWriteDeadline ignores the five seconds that crypto/tls allows its closing
// alert: the alert may rightly wait behind data, and the caller bounds stalls.
func (c *cipherConn) SetWriteDeadline(time.Time) error { return nil }
