package harness

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"
)

// A tap holds a broker's advertised address, relays frames to the broker and counts them.
// It shares no code with the proxy that it judges.
type tap struct {
	broker   *Broker
	target   string
	listener *net.TCPListener

	mu    sync.Mutex
	conns map[*net.TCPConn]*tappedConn
}

func startTap(t testing.TB, broker *Broker, address, target string) *tap {
	t.Helper()
	config := net.ListenConfig{}
	config.SetMultipathTCP(false) // such sockets take no packet filter
	listener, err := config.Listen(t.Context(), "tcp4", address)
	Must(t, "starting a tap", err)
	tp := &tap{broker: broker, target: target, listener: listener.(*net.TCPListener), conns: map[*net.TCPConn]*tappedConn{}}
	go acceptEach(tp.listener, tp.serve)
	return tp
}

func acceptEach(listener *net.TCPListener, serve func(*net.TCPConn)) {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return
		}
		go serve(conn)
	}
}

// close leaves the connections to end with the broker's.
func (tp *tap) close() {
	tp.dropPackets(false)
	tp.listener.Close()
}

// dropPackets uses socket filters, which need no privilege and leave nothing on the host.
func (tp *tap) dropPackets(drop bool) {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	filter(tp.listener, drop)
	for conn := range tp.conns {
		filter(conn, drop)
	}
}

func (tp *tap) dropConnections(clientID string) (dropped int) {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	for conn, tapped := range tp.conns {
		tapped.mu.Lock()
		if tapped.clientID == clientID && time.Since(tapped.loginStep) > time.Second {
			conn.Close()
			dropped++
		}
		tapped.mu.Unlock()
	}
	return dropped
}

func filter(socket syscall.Conn, drop bool) {
	keepBytes := uint32(1<<32 - 1)
	if drop {
		keepBytes = 0
	}
	program := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: keepBytes}}
	raw, err := socket.SyscallConn()
	if err != nil {
		panic(err)
	}
	// Control fails only on a closed socket, which needs no filter.
	_ = raw.Control(func(fd uintptr) {
		if err := unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program); err != nil {
			panic(err)
		}
	})
}

func (tp *tap) serve(client *net.TCPConn) {
	c := &tappedConn{broker: tp.broker, source: client.RemoteAddr().(*net.TCPAddr).IP.String(), pending: map[int32]exchange{}}
	tp.mu.Lock()
	tp.conns[client] = c
	tp.mu.Unlock()
	defer func() {
		tp.mu.Lock()
		defer tp.mu.Unlock()
		delete(tp.conns, client)
		client.Close()
	}()
	// A broker may place a client by its address.
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(c.source)}}
	broker, err := dialer.Dial("tcp", tp.target)
	if err != nil {
		return
	}
	defer broker.Close()

	go func() {
		relayFrames(broker, client, c.onRequest)
		_ = broker.(*net.TCPConn).CloseWrite() // the broker still reads what was sent
	}()
	relayFrames(client, broker, c.onResponse)
}

// relayFrames ends with either side, or when edit returns nil.
func relayFrames(dst io.Writer, src io.Reader, edit func(frame []byte) []byte) {
	reader := bufio.NewReader(src)
	for {
		frame, err := readFrame(reader)
		if err != nil {
			return
		}
		if frame = edit(frame); frame == nil {
			return
		}
		if _, err := dst.Write(frame); err != nil {
			return
		}
	}
}

// readFrame returns a frame with its length prefix.
func readFrame(reader *bufio.Reader) ([]byte, error) {
	const brokerLimit = 100 << 20
	prefix, err := reader.Peek(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix)
	if size > brokerLimit {
		return nil, errors.New("frame too large")
	}
	frame := make([]byte, 4+size)
	_, err = io.ReadFull(reader, frame)
	return frame, err
}

// An exchange is a request that awaits its response.
type exchange struct {
	flow    flow
	version int16
	delay   time.Duration
	fault   *fetchFault
}

type tappedConn struct {
	broker *Broker
	source string
	fault  *fetchFault // that the last Fetch met
	cut    bool        // at the next request

	mu        sync.Mutex
	pending   map[int32]exchange // by correlation id
	clientID  string
	loginStep time.Time // when the last request came, if it may be part of a login
}

func (c *tappedConn) onRequest(frame []byte) []byte {
	if c.cut {
		return nil
	}
	header := kbin.Reader{Src: frame[4:]}
	key, version, correlationID, clientID := kmsg.Key(header.Int16()), header.Int16(), header.Int32(), header.NullableString()
	if !header.Ok() {
		return frame // a bare SASL token
	}
	e := exchange{flow: flow{broker: c.broker, source: c.source, key: key}, version: version}
	if clientID != nil {
		e.flow.clientID = *clientID
	}
	c.cut = key == kmsg.SASLHandshake && c.broker.cluster.claimLoginCut(e.flow.clientID)
	if follower := c.broker.cluster.follower(e.flow.clientID); follower != nil {
		if follower.cutOff.Load() {
			return nil
		}
		e.delay = time.Duration(follower.replicationDelay.Load())
	}
	c.broker.cluster.ledger.add(e.flow, tally{requests: 1, requestBytes: int64(len(frame))})
	if key == kmsg.Fetch {
		e.fault = c.broker.faults.find(e.flow.clientID)
		if e.fault != nil || c.fault != nil {
			frame = e.fault.editRequest(frame, header.Src, version, e.fault != c.fault)
		}
		c.fault = e.fault
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending[correlationID] = e
	c.clientID, c.loginStep = e.flow.clientID, time.Time{}
	if key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate {
		c.loginStep = time.Now()
	}
	return frame
}

func (c *tappedConn) onResponse(frame []byte) []byte {
	header := kbin.Reader{Src: frame[4:]}
	correlationID := header.Int32()
	c.mu.Lock()
	e, ok := c.pending[correlationID]
	delete(c.pending, correlationID)
	c.mu.Unlock()
	if !ok {
		return frame
	}
	if e.flow.key == kmsg.Fetch {
		time.Sleep(e.delay + time.Duration(c.broker.fetchDelay.Load()))
	}
	c.broker.cluster.ledger.add(e.flow, tally{responseBytes: int64(len(frame))})
	if e.fault != nil {
		return e.fault.editResponse(frame, header.Src, e.version)
	}
	return frame
}
