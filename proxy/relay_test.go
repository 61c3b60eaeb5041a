package proxy_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/testcert"
	"github.com/zoneproxy/zoneproxy/proxy"
)

// certificates gives both ends of a TLS connection to 127.0.0.1.
func certificates(t testing.TB) (server, client *tls.Config) {
	ca := testcert.NewCA(t, "root")
	return &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "server").Certificate}}, &tls.Config{RootCAs: ca.Pool(), ServerName: "localhost"}
}

// opaqueListener hides that its connections are TCP, so they take the path of
// systems without splice.
type opaqueListener struct{ net.Listener }

type opaqueConn struct{ *net.TCPConn }

func (l opaqueListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return opaqueConn{conn.(*net.TCPConn)}, nil
}

func opaque(cfg *proxy.Config) {
	listen := cfg.ListenFunc
	cfg.ListenFunc = func(address string) (net.Listener, error) {
		ln, err := listen(address)
		return opaqueListener{ln}, err
	}
}

// path is a cluster, a proxy, and a way to reach node 0 through it.
type path struct {
	brokers *scripted
	*fixture
	connect func() *client
}

// eachPath runs a test over each kind of socket.
func eachPath(t *testing.T, test func(*testing.T, path), options ...option) {
	t.Run("tcp", func(t *testing.T) {
		brokers, f := setup(t, options...)
		test(t, path{brokers, f, func() *client { return f.broker(0) }})
	})
	t.Run("portable", func(t *testing.T) {
		brokers, f := setup(t, append(options, opaque)...)
		test(t, path{brokers, f, func() *client { return f.broker(0) }})
	})
	t.Run("tls", func(t *testing.T) {
		server, trusting := certificates(t)
		brokers := newScripted(t, scriptedOptions{tls: server})
		f := brokers.front(append(options, func(cfg *proxy.Config) {
			cfg.ClientTLS, cfg.BrokerTLS = server, func() *tls.Config { return trusting }
		})...).warm()
		test(t, path{brokers, f, func() *client { return f.broker(0).secured(trusting) }})
	})
}

func wantWrites(t *testing.T, brokers *scripted, want [][]byte) {
	t.Helper()
	eventually(t, "every write has arrived", func() bool { return len(brokers.seen(kmsg.Produce)) >= len(want) })
	if !slices.EqualFunc(brokers.seen(kmsg.Produce), want, func(c *call, records []byte) bool { return bytes.Equal(c.written(), records) }) {
		t.Error("the broker's writes are not the client's")
	}
}

// fetchesNoise answers a Fetch with the noise that its MinBytes and MaxBytes name.
func fetchesNoise(c *call) bool {
	req, ok := c.req.(*kmsg.FetchRequest)
	if ok {
		c.reply(fetched(req.Version, noise(int(req.MinBytes), int(req.MaxBytes))))
	}
	return ok
}

func fetchNoise(seed, size int) *kmsg.FetchRequest {
	req := fetch(16)
	req.MinBytes, req.MaxBytes = int32(seed), int32(size)
	return req
}

func (c *client) wantNoise(to sentRequest) {
	c.t.Helper()
	req, got := to.Request.(*kmsg.FetchRequest), c.receive(to).(*kmsg.FetchResponse)
	if !bytes.Equal(got.Topics[0].Partitions[0].RecordBatches, noise(int(req.MinBytes), int(req.MaxBytes))) {
		c.t.Errorf("fetch %d of %d bytes came back changed", req.MinBytes, req.MaxBytes)
	}
}

func TestPipelinedBytesArriveIntactHoweverTheyAreCut(t *testing.T) {
	t.Parallel()
	eachPath(t, func(t *testing.T, p path) {
		p.brokers.on(fetchesNoise)
		c, random := p.connect(), rand.New(rand.NewPCG(1, 2))
		var stream []byte
		var writes [][]byte
		var due []sentRequest
		for i := range 200 {
			size := random.IntN(1 << random.IntN(21))
			req := []kmsg.Request{produce(0, noise(i, size)), produce(-1, noise(i, size)), fetchNoise(i, size), metadata()}[random.IntN(4)]
			frame, sent := c.frame(req)
			stream = append(stream, frame...)
			write, isWrite := req.(*kmsg.ProduceRequest)
			if isWrite {
				writes = append(writes, noise(i, size))
			}
			if !isWrite || write.Acks != 0 {
				due = append(due, sent)
			}
		}
		go func() {
			for rest := stream; len(rest) > 0; {
				n := min(1+random.IntN(1<<random.IntN(18)), len(rest))
				_, _ = c.Write(rest[:n])
				rest = rest[n:]
			}
		}()
		for _, sent := range due {
			if sent.Key() == kmsg.Fetch.Int16() {
				c.wantNoise(sent)
			} else {
				c.receive(sent)
			}
		}
		wantWrites(t, p.brokers, writes)
		p.wantNoFailure()
	}, inZone("az2"))
}

func TestTenThousandUnacknowledgedWritesThenMetadata(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	var reqs []kmsg.Request
	var writes [][]byte
	for i := range 10_000 {
		writes = append(writes, fmt.Append(nil, i))
		req := produce(0, writes[i])
		req.Version = int16(i) % (req.MaxVersion() + 1)
		reqs = append(reqs, req)
	}
	c := f.broker(0)
	c.send(reqs...)
	equal(t, "brokers", len(c.brokers()), 3)
	wantWrites(t, brokers, writes)
	equal(t, "waits for the in-flight limit", f.Snapshot().Events[stats.InFlightWait.String()], 0)
}

func TestRequestsInTheFirstWriteWaitForTheDial(t *testing.T) {
	t.Parallel()
	gate := newDialGate()
	brokers, f := setup(t, gate.install)
	gate.shut()
	c := f.broker(1)
	sent := c.send(apiVersions(), produce(0, []byte("first")), metadata(), produce(1, []byte("second")))
	<-gate.waiting
	c.closeWrite()
	gate.open()
	for _, i := range []int{0, 2, 3} {
		c.receive(sent[i])
	}
	c.wantClosed()
	wantWrites(t, brokers, [][]byte{[]byte("first"), []byte("second")})
}

func TestLastWriteOfAClosingClientIsDelivered(t *testing.T) {
	t.Parallel()
	for _, size := range []int{10, 2 << 20} {
		for name, leave := range map[string]func(*client){"half-close": (*client).closeWrite, "close": func(c *client) { c.Close() }} {
			t.Run(fmt.Sprint(name, " after ", size), func(t *testing.T) {
				eachPath(t, func(t *testing.T, p path) {
					c := p.connect()
					c.ask(apiVersions())
					c.send(produce(0, noise(1, size)))
					leave(c)
					wantWrites(t, p.brokers, [][]byte{noise(1, size)})
					p.awaitConnections(0)
					p.wantNoFailure()
				})
			})
		}
	}
}

func TestHalfClosedClientGetsItsResponses(t *testing.T) {
	t.Parallel()
	eachPath(t, func(t *testing.T, p path) {
		p.brokers.on(func(c *call) bool {
			if c.key == kmsg.Fetch {
				c.ignore()
			}
			return fetchesNoise(c)
		})
		c := p.connect()
		sent := c.send(fetchNoise(1, 2<<20))
		c.closeWrite()
		c.wantNoise(sent[0])
		c.wantClosed()
	})
}

func TestBrokersLastResponseArrivesBeforeItsClose(t *testing.T) {
	t.Parallel()
	eachPath(t, func(t *testing.T, p path) {
		p.brokers.on(func(c *call) bool { return fetchesNoise(c) && c.Close() == nil })
		c := p.connect()
		c.wantNoise(c.send(fetchNoise(1, 2<<20))[0])
		c.wantClosed()
		p.awaitConnections(0)
		p.wantNoFailure()
	})
}

func TestRepeatedCorrelationIDsAreMatchedByOrder(t *testing.T) {
	t.Parallel()
	_, f := setup(t)
	c := f.bootstrap()
	c.write(requestFrame(-7, c.id, apiVersions()), requestFrame(-7, "other", metadata()))
	c.receive(sentRequest{apiVersions(), -7})
	equal(t, "host", c.receive(sentRequest{metadata(), -7}).(*kmsg.MetadataResponse).Brokers[0].Host, "proxy.test")
}

// floodBytes is far more than the kernel's buffers for two connections.
const floodBytes = 256 << 20

// flood writes frame again and again until the peer stops taking it, and gives the bytes taken.
func flood(conn net.Conn, frame []byte, limit int) (taken int, err error) {
	for taken < limit && err == nil {
		_ = conn.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
		var n int
		n, err = conn.Write(frame)
		taken += n
	}
	return taken, err
}

// wantBackPressure floods conn, and gives the number of frames begun and the rest of the last.
func wantBackPressure(t *testing.T, conn net.Conn, frame []byte) (frames int, rest []byte) {
	taken, err := flood(conn, frame, floodBytes)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the proxy took %d bytes that it could not deliver (%v)", taken, err)
	}
	_ = conn.SetWriteDeadline(time.Now().Add(patience))
	return taken/len(frame) + 1, frame[taken%len(frame):]
}

func TestSlowBrokerHoldsTheClientBack(t *testing.T) {
	t.Parallel()
	for _, size := range []int{8 << 10, 1 << 20} {
		brokers, f := setup(t)
		resume := make(chan struct{})
		brokers.on(func(*call) bool { <-resume; return false })
		c, records := f.broker(0), noise(1, size)
		frames, rest := wantBackPressure(t, c, requestFrame(1, c.id, produce(0, records)))
		close(resume)
		c.write(rest)
		wantWrites(t, brokers, slices.Repeat([][]byte{records}, frames))
	}
}

func TestSlowClientHoldsTheBrokerBack(t *testing.T) {
	t.Parallel()
	for _, size := range []int{16 << 10, 1 << 20} {
		brokers, f := setup(t, limited(proxy.Limits{InFlight: floodBytes}))
		response, heldBack := responseFrame(1, fetched(unwalkedFetch, noise(1, size))), make(chan int)
		requests := floodBytes / size
		var seen atomic.Int64
		brokers.on(func(c *call) bool {
			if seen.Add(1) == int64(requests) {
				frames, rest := wantBackPressure(t, c, response)
				heldBack <- frames
				_, _ = c.Write(rest)
			}
			return true
		})
		c := f.broker(0)
		c.write(bytes.Repeat(requestFrame(1, c.id, fetch(unwalkedFetch)), requests))
		for range <-heldBack {
			if !bytes.Equal(c.readFrame(), response) {
				t.Fatal("a response came back changed")
			}
		}
	}
}
