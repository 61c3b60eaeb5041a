// Package wire follows Kafka frames from one socket to another, and walks the
// hot messages in place.
//
// A Stream's bytes go through three stages. Reading a field holds it: it stays
// in the buffer and can be edited. Passing queues it for the sink. Everything
// queued is written at once, just before the Stream must wait for more input.
//
//	s.Frame()
//	req := RequestHeader(s)
//	s.PassRest()
//
// A Stream keeps its first error and then reads zeros, so callers check Err once.
package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"
)

const (
	// Below this, copying is cheaper: it sends a run together with its neighbours.
	minSpliceBytes = 128 << 10
	// shortReadBytes is all that is read where another long run is likely to follow.
	shortReadBytes = 1 << 10
)

var (
	// ErrMalformed reports a field that does not fit its frame.
	ErrMalformed = errors.New("a field does not fit in its frame")
	// ErrTooLarge reports a message over the hold limit.
	ErrTooLarge = errors.New("a message that must be held whole is over the limit")
	// ErrNoMemory reports that other connections use up the room for large messages.
	ErrNoMemory = errors.New("too many large messages are held at once")
)

// Lender hands a Source memory only for as long as there is something to read.
type Lender interface {
	// Space gives room to read into, never none.
	Space() []byte
	// Wanted counts the bytes that are sure to come. A Source may wait for that many.
	Wanted() int
	// Idle says that nothing was read into Space, and that a wait follows.
	Idle()
}

// Source is the reading side of a socket.
type Source interface {
	// ReadInto waits for at least one byte and puts it at the start of Space.
	ReadInto(Lender) (int, error)
}

// Sink is the writing side of a socket.
type Sink interface {
	// WritePieces writes all of pieces, and may change the outer slice.
	WritePieces(pieces [][]byte) error
}

// Splicer moves bytes from a Source to a Sink without copying them.
type Splicer interface {
	// SpliceIn takes up to n bytes. Zero with no error means copy instead.
	SpliceIn(n int) (int, error)
	// SpliceOut delivers what SpliceIn took.
	SpliceOut() error
}

// Wait is what a Stream is waiting for.
type Wait uint32

// The waits. Only NoWait may rightly last.
const (
	NoWait Wait = iota
	// WaitSource: the rest of a frame.
	WaitSource
	// WaitSink: room to write.
	WaitSink
)

// Stream is one direction of a connection. Only Waiting may be called from
// another goroutine.
type Stream struct {
	src     Source
	dst     Sink
	splicer Splicer
	pool    *Pool
	budget  *Budget
	buf     *Buffer
	// data[sent:passed] is queued, data[passed:parsed] held, data[parsed:filled] unread.
	data                         []byte
	sent, passed, parsed, filled int
	// copied is the data from shrink until a buffer is next borrowed.
	copied []byte
	// left counts the frame's unread bytes.
	left       int
	err        error
	sinkErr    bool
	shortReads uint8
	waits      uint32
	waiting    atomic.Uint32
}

// NewStream reads from src.
func NewStream(src Source, pool *Pool, budget *Budget) *Stream {
	return &Stream{src: src, pool: pool, budget: budget}
}

// To sets where passed bytes go. splicer may be nil.
func (s *Stream) To(dst Sink, splicer Splicer) { s.dst, s.splicer = dst, splicer }

// Err gives the first error. It is io.EOF only between frames.
func (s *Stream) Err() error { return s.err }

// SinkFailed reports whether a write has failed.
func (s *Stream) SinkFailed() bool { return s.sinkErr }

// Waiting gives the current wait, and a number that changes with each new one.
func (s *Stream) Waiting() (Wait, uint32) {
	w := s.waiting.Load()
	return Wait(w & 3), w >> 2
}

func (s *Stream) await(w Wait) {
	s.waits++
	s.waiting.Store(s.waits<<2 | uint32(w))
}

func (s *Stream) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *Stream) failRead(err error) {
	if errors.Is(err, io.EOF) && s.inFrame() {
		err = io.ErrUnexpectedEOF
	}
	s.fail(err)
}

func (s *Stream) failWrite(err error) {
	s.sinkErr = true
	s.fail(err)
}

func (s *Stream) inFrame() bool { return s.left > 0 || s.filled > s.passed }

// Frame holds the next frame's length field and gives its value, which the
// caller must check: it may be negative.
func (s *Stream) Frame() int {
	if s.err != nil || s.filled-s.parsed < 4 && !s.fill(4) {
		return 0
	}
	s.left = int(int32(binary.BigEndian.Uint32(s.data[s.parsed:])))
	s.parsed += 4
	return s.left
}

// Left counts the frame's unread bytes.
func (s *Stream) Left() int { return s.left }

// Buffered reports whether unread bytes have arrived.
func (s *Stream) Buffered() bool { return s.parsed < s.filled }

// Arrived reports whether the rest of the frame has, so that reading and passing it cannot wait.
func (s *Stream) Arrived() bool { return s.left <= s.filled-s.parsed }

// Held gives the bytes read and not yet passed. Like every slice that a Stream
// gives, it is good until the next field is read.
func (s *Stream) Held() []byte { return s.data[s.passed:s.parsed] }

// Prefetch waits for the whole frame, so that walking it cannot block.
func (s *Stream) Prefetch() { s.fill(s.left) }

// Rest holds the rest of the frame and gives it.
func (s *Stream) Rest() []byte { return s.bytes(s.left) }

// Drop forgets the held bytes, and gives them.
func (s *Stream) Drop() []byte {
	held := s.Held()
	s.seal()
	s.sent, s.passed = s.parsed, s.parsed
	return held
}

// DropRest forgets the held bytes and the rest of the frame.
func (s *Stream) DropRest() {
	for s.Drop(); s.left > 0 && s.fill(1); s.Drop() {
		s.bytes(min(s.left, s.filled-s.parsed))
	}
}

// Emit queues b ahead of the held bytes. b must not change before the next Flush.
func (s *Stream) Emit(b []byte) {
	s.seal()
	s.queue(b)
}

// Pass queues the held bytes and the next n.
func (s *Stream) Pass(n int) {
	if n < 0 || n > s.left {
		s.fail(ErrMalformed)
	}
	for s.err == nil {
		step := min(n, s.filled-s.parsed)
		s.parsed += step
		s.passed = s.parsed
		s.left -= step
		if n -= step; n == 0 {
			return
		}
		if n >= minSpliceBytes && s.splicer != nil {
			if n -= s.splice(n); n == 0 {
				return
			}
		}
		s.fill(1)
	}
}

// PassRest queues the held bytes and the rest of the frame.
func (s *Stream) PassRest() { s.Pass(s.left) }

func (s *Stream) splice(n int) (moved int) {
	s.Flush()
	s.release()
	s.shortReads = 2
	for moved < n && s.err == nil {
		s.await(WaitSource)
		step, err := s.splicer.SpliceIn(n - moved)
		if err != nil {
			s.failRead(err)
		}
		if step == 0 {
			break
		}
		moved += step
		s.left -= step
		s.await(WaitSink)
		if err := s.splicer.SpliceOut(); err != nil {
			s.failWrite(err)
		}
	}
	s.await(NoWait)
	return moved
}

// seal ends the run of passed bytes, so that something else can follow it.
func (s *Stream) seal() {
	run := s.data[s.sent:s.passed]
	s.sent = s.passed
	s.queue(run)
}

func (s *Stream) queue(b []byte) {
	if len(b) == 0 {
		return
	}
	s.borrow()
	if s.buf.pieces = append(s.buf.pieces, b); len(s.buf.pieces) == maxPieces {
		s.Flush()
	}
}

// Flush writes what is queued, even after a read has failed.
func (s *Stream) Flush() {
	if s.seal(); s.buf == nil || len(s.buf.pieces) == 0 {
		return
	}
	if !s.sinkErr {
		s.await(WaitSink)
		if err := s.dst.WritePieces(s.buf.pieces); err != nil {
			s.failWrite(err)
		}
		s.await(NoWait)
	}
	s.buf.forgetPieces()
}

// Discard reads until the source ends, and keeps nothing.
func (s *Stream) Discard() {
	s.left = 0
	for s.Close(); ; {
		if _, err := s.src.ReadInto((*lender)(s)); err != nil {
			return
		}
	}
}

// Close gives the Stream's memory back, unsent bytes included.
func (s *Stream) Close() {
	if s.buf != nil {
		s.buf.forgetPieces()
	}
	s.release()
}
