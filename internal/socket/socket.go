// Package socket adapts network connections to package wire, so that a waiting
// connection holds no buffer. Linux TCP gets raw system calls and splice; all
// else is copied.
package socket

import (
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/wire"
)

// Conn is read by one goroutine and written by one other at a time.
type Conn interface {
	wire.Source
	wire.Sink
	// CloseWrite tells the peer that nothing more will be sent.
	CloseWrite() error
	// Close may be called at any time, and never waits for the peer.
	Close() error
	SetDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
	// Park lets the reading goroutine end: resume is run on a new one once there is
	// something to read, or Close is called. If it reports false, the reader must stay.
	Park(w *Waker, resume func()) bool
	// Await waits, with no borrowed memory, until the peer sends more or the connection ends.
	// All that it sent before must have been read.
	Await()
	// Release gives back borrowed memory. The reading goroutine calls it last.
	Release()
}

// Peer is a connection and the stream that reads it.
type Peer struct {
	Conn
	Stream *wire.Stream
}

// Dispose closes the connection and gives back its memory. Only the reading goroutine may call it.
func (p Peer) Dispose() {
	p.Stream.Close()
	p.Release()
	_ = p.Close() // it may be closed already
}

// New adapts conn. unread is what was already taken from it.
func New(conn net.Conn, unread []byte) Conn {
	if fast := newFast(conn, unread); fast != nil {
		return fast
	}
	return &portable{Conn: conn, unread: unread}
}

type portable struct {
	net.Conn
	unread []byte
	// head is what a wait reads into, in place of a borrowed buffer.
	head [512]byte
	// flowing is set while the last read suggests that more is waiting.
	flowing bool
	// pieces is a field because a variable would be allocated for each write.
	pieces net.Buffers
}

func (p *portable) ReadInto(l wire.Lender) (int, error) {
	if len(p.unread) == 0 && p.flowing {
		space := l.Space()
		n, err := p.read(space)
		p.flowing = n == len(space)
		return n, err
	}
	if len(p.unread) == 0 {
		l.Idle()
		n, err := p.read(p.head[:])
		if err != nil {
			return 0, err
		}
		p.unread, p.flowing = p.head[:n], n == len(p.head)
	}
	return takeUnread(&p.unread, l), nil
}

// read gives bytes or an error, never both or neither.
func (p *portable) read(b []byte) (n int, err error) {
	for n == 0 && err == nil {
		n, err = p.Read(b)
	}
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func takeUnread(unread *[]byte, l wire.Lender) int {
	n := copy(l.Space(), *unread)
	if *unread = (*unread)[n:]; len(*unread) == 0 {
		*unread = nil
	}
	return n
}

func (p *portable) WritePieces(pieces [][]byte) error {
	p.pieces = pieces
	_, err := p.pieces.WriteTo(p.Conn)
	p.pieces = nil
	return err
}

func (p *portable) CloseWrite() error {
	if half, ok := p.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return p.Close()
}

func (p *portable) Park(*Waker, func()) bool { return false }

func (p *portable) Await() {
	// An error is for good, so the next read has it too.
	if n, err := p.read(p.head[:]); err == nil {
		p.unread, p.flowing = p.head[:n], n == len(p.head)
	}
}

func (p *portable) Release() {}

// IsReset reports whether err says that the peer reset the connection.
func IsReset(err error) bool { return errors.Is(err, syscall.ECONNRESET) }

// ResetOnClose makes a TCP connection's Close send a reset.
func ResetOnClose(conn net.Conn) {
	if tcp, ok := conn.(interface{ SetLinger(seconds int) error }); ok {
		_ = tcp.SetLinger(0)
	}
}
