package socket

import (
	"net"
	"testing"
	"time"
)

func newWaker(t *testing.T) *Waker {
	w, err := NewWaker()
	must(t, err)
	t.Cleanup(w.Close)
	return w
}

// park gives a channel that is closed on waking. A second waking would panic.
func park(t *testing.T, w *Waker, conn Conn) <-chan struct{} {
	t.Helper()
	woken := make(chan struct{})
	if !conn.Park(w, func() { close(woken) }) {
		t.Fatal("the reader had to stay")
	}
	return woken
}

func await(t *testing.T, woken <-chan struct{}) {
	t.Helper()
	select {
	case <-woken:
	case <-time.After(patience):
		t.Fatal("the reader was never resumed")
	}
}

func write(t *testing.T, far net.Conn, text string) {
	t.Helper()
	_, err := far.Write([]byte(text))
	must(t, err)
}

func TestParkedReaderIsResumed(t *testing.T) {
	for name, wake := range map[string]func(Conn, *net.TCPConn){
		"by bytes":      func(_ Conn, far *net.TCPConn) { write(t, far, "x") },
		"by the end":    func(_ Conn, far *net.TCPConn) { _ = far.CloseWrite() },
		"by a reset":    func(_ Conn, far *net.TCPConn) { _ = far.SetLinger(0); far.Close() },
		"by Close":      func(conn Conn, _ *net.TCPConn) { conn.Close() },
		"once, by both": func(conn Conn, far *net.TCPConn) { write(t, far, "x"); conn.Close(); conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			near, far := tcpPair(t)
			conn := New(near, nil)
			woken := park(t, newWaker(t), conn)
			wake(conn, far)
			await(t, woken)
		})
	}
}

func TestBytesThatCameBeforeParkingResumeTheReader(t *testing.T) {
	near, far := tcpPair(t)
	conn, w, l := New(near, nil), newWaker(t), newLender(256<<10)
	// Waiting for a long message raises the socket's low-water mark.
	sendOnceWaiting(l, far, noise(1, 100_000))
	wantRead(t, conn, l, noise(1, 100_000))
	for range 100 {
		write(t, far, "x")
		await(t, park(t, w, conn))
		wantRead(t, conn, l, []byte("x"))
	}
}

func TestManyReadersAreResumedAtOnce(t *testing.T) {
	w := newWaker(t)
	var peers []net.Conn
	var woken []<-chan struct{}
	for range 200 {
		near, far := tcpPair(t)
		peers, woken = append(peers, far), append(woken, park(t, w, New(near, nil)))
	}
	// With the Waker held up, more become ready than one poll gives.
	w.mu.Lock()
	for _, far := range peers {
		write(t, far, "x")
	}
	w.mu.Unlock()
	for _, one := range woken {
		await(t, one)
	}
}

func TestReaderStaysIfTheKernelCouldNotWakeIt(t *testing.T) {
	for name, prepare := range map[string]func(near, far *net.TCPConn) Conn{
		"unread bytes": func(near, _ *net.TCPConn) Conn { return New(near, []byte("x")) },
		"closed":       func(near, _ *net.TCPConn) Conn { near.Close(); return New(near, nil) },
		"portable":     func(near, _ *net.TCPConn) Conn { return New(&counted{peer: near}, nil) },
		"plaintext inside TLS": func(near, far *net.TCPConn) Conn {
			server, client := secure(t, near, far)
			write(t, client, "ab")
			wantRead(t, server, newLender(1), []byte("a"))
			return server
		},
	} {
		if prepare(tcpPair(t)).Park(newWaker(t), func() {}) {
			t.Errorf("%s: the reader was let go", name)
		}
	}
}

func TestTLSReaderParksBetweenRecords(t *testing.T) {
	near, far := tcpPair(t)
	server, client := secure(t, near, far)
	w, l := newWaker(t), newLender(100)
	write(t, client, "first")
	wantRead(t, server, l, []byte("first"))
	woken := park(t, w, server)
	write(t, client, "second")
	await(t, woken)
	wantRead(t, server, l, []byte("second"))
}
