package harness

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const firstBrokerPort = 19000 // of the proxy's default --broker-ports

// A balancer passes each connection to the next proxy that is ready, from the client's own address.
type balancer struct {
	replicas []*Proxy
	ready    []atomic.Bool
	turn     atomic.Int64
}

// Balance serves the bootstrap port and the brokers' default ports on host, for replicas that advertise that host.
// It follows their /ready, as a load balancer does, and returns the address to give clients.
func (c *Cluster) Balance(t testing.TB, host string, replicas ...*Proxy) (bootstrap string) {
	t.Helper()
	b := &balancer{replicas: replicas, ready: make([]atomic.Bool, len(replicas))}
	for i := range replicas {
		b.ready[i].Store(true)
		go b.followReadiness(t, i)
	}
	ports := []int{clientPort}
	for _, broker := range c.Brokers {
		ports = append(ports, firstBrokerPort+int(broker.ID))
	}
	for _, port := range ports {
		listener, err := net.Listen("tcp4", hostPort(host, port))
		Must(t, "starting a balancer", err)
		t.Cleanup(func() { listener.Close() })
		go acceptEach(listener.(*net.TCPListener), func(client *net.TCPConn) { b.serve(client, port) })
	}
	return hostPort(host, clientPort)
}

func (b *balancer) followReadiness(t testing.TB, i int) {
	for ctx := t.Context(); ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		_, err := b.replicas[i].Get(ctx, "/ready")
		b.ready[i].Store(err == nil)
	}
}

func (b *balancer) serve(client *net.TCPConn, port int) {
	defer client.Close()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: client.RemoteAddr().(*net.TCPAddr).IP}}
	first := int(b.turn.Add(1))
	for step := range b.replicas {
		i := (first + step) % len(b.replicas)
		if !b.ready[i].Load() {
			continue
		}
		if replica, err := dialer.Dial("tcp4", hostPort(b.replicas[i].Host, port)); err == nil {
			defer replica.Close()
			join(client, replica.(*net.TCPConn))
			return
		}
	}
}

// join relays both ways, carrying each half-close through, until both have ended.
// Like a balancer that forwards packets, it passes on the replica's reset, also one that follows its half-close.
func join(client, replica *net.TCPConn) {
	done := make(chan struct{})
	var resetWriting atomic.Bool
	go func() {
		defer close(done)
		_, err := io.Copy(replica, client) // any other error ends the direction as a close does
		resetWriting.Store(errors.Is(err, unix.ECONNRESET))
		_ = replica.CloseWrite()
	}()
	_, err := io.Copy(client, replica)
	reset := errors.Is(err, unix.ECONNRESET) || resetWriting.Load()
	if !reset {
		_ = client.CloseWrite()
	}
	for !reset && !wasReset(replica) {
		select {
		case <-done:
			return
		case <-time.After(time.Millisecond):
		}
	}
	_ = client.SetLinger(0) // fails only if it is closed already
}

// wasReset asks the kernel, since reading shows nothing more after a half-close.
func wasReset(conn *net.TCPConn) (reset bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		// Control fails only on a closed socket.
		_ = raw.Control(func(fd uintptr) {
			pending, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR)
			reset = err == nil && pending != 0
		})
	}
	return reset
}
