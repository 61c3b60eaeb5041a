package wire

import (
	"sync"
	"sync/atomic"
)

const (
	largeBufferBytes = 256 << 10
	smallBufferBytes = 16 << 10
	// Stalled peers pin their buffers, so past this many the pool lends small ones.
	maxLargeBuffers = 256
	// maxPieces bounds one gathered write.
	maxPieces = 256
)

// Pool lends buffers to sockets that have something to read. The zero value is ready.
type Pool struct {
	large, small sync.Pool
	largeOnLoan  atomic.Int32
}

// Buffer is memory on loan from a Pool. Its bytes are a previous borrower's
// until overwritten.
type Buffer struct {
	Bytes  []byte
	pieces [][]byte
}

func (b *Buffer) forgetPieces() {
	clear(b.pieces)
	b.pieces = b.pieces[:0]
}

// Get lends a buffer.
func (p *Pool) Get() *Buffer {
	pool, size := &p.large, largeBufferBytes
	if p.largeOnLoan.Add(1) > maxLargeBuffers {
		p.largeOnLoan.Add(-1)
		pool, size = &p.small, smallBufferBytes
	}
	if b, ok := pool.Get().(*Buffer); ok {
		return b
	}
	return &Buffer{Bytes: make([]byte, size)}
}

// Put takes a buffer back.
func (p *Pool) Put(b *Buffer) {
	if len(b.Bytes) == smallBufferBytes {
		p.small.Put(b)
		return
	}
	p.largeOnLoan.Add(-1)
	p.large.Put(b)
}

// Budget bounds the messages that a set of Streams hold whole.
type Budget struct {
	// Each bounds one message, and All those that outgrew their buffers, together.
	Each, All int
	used      atomic.Int64
}

// reserve accounts for n more bytes, or fewer if n is negative.
func (b *Budget) reserve(n int) bool {
	if b.used.Add(int64(n)) > int64(b.All) && n > 0 {
		b.used.Add(int64(-n))
		return false
	}
	return true
}
