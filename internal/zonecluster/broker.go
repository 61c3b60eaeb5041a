package zonecluster

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
)

// broker is the listener that kfake is given. It outlives the TCP listeners
// under it, so that a broker can stop and start again.
type broker struct {
	cluster  *Cluster
	node     int32
	accepted chan net.Conn
	life     context.Context
	end      context.CancelFunc

	mu   sync.Mutex
	addr net.Addr
	// halt ends the current run. It is nil while the broker is stopped.
	halt func()
}

func newBroker(c *Cluster, node int32) *broker {
	b := &broker{cluster: c, node: node, accepted: make(chan net.Conn)}
	b.life, b.end = context.WithCancel(context.Background())
	return b
}

func (b *broker) start(address string) error {
	ln, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	if network := b.cluster.cfg.Network; network != nil {
		ln = sourceListener{ln, network}
	}
	if config := b.cluster.cfg.TLS; config != nil {
		ln = tls.NewListener(ln, config)
	}
	run, cancel := context.WithCancel(b.life)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.addr = ln.Addr()
	b.halt = func() {
		ln.Close()
		cancel()
	}
	go b.accept(run, ln)
	return nil
}

func (b *broker) accept(run context.Context, ln net.Listener) {
	for {
		socket, err := ln.Accept()
		if err != nil {
			return
		}
		select {
		case b.accepted <- newConn(run, b, socket):
		case <-run.Done():
		}
	}
}

func (b *broker) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.halt != nil {
		b.halt()
		b.halt = nil
	}
}

func (b *broker) isRunning() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.halt != nil
}

func (b *broker) Accept() (net.Conn, error) {
	select {
	case conn := <-b.accepted:
		return conn, nil
	case <-b.life.Done():
		return nil, net.ErrClosed
	}
}

func (b *broker) Close() error {
	b.stop()
	b.end()
	return nil
}

func (b *broker) Addr() net.Addr {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.addr
}
