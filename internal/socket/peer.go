package socket

import "github.com/zoneproxy/zoneproxy/internal/wire"

// Peer is a connection and the stream that reads it.
type Peer struct {
	Conn
	Stream *wire.Stream
}

// Dispose closes the connection and gives back its memory. Only the reading goroutine may call it.
func (p Peer) Dispose() error {
	p.Stream.Close()
	p.Release()
	return p.Close()
}
