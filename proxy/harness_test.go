package proxy_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/proxy"
)

const (
	// patience only ends tests that have failed.
	patience = 20 * time.Second
	// The proxy is told these ports, and given free ones in their place.
	bootstrapPort, firstPort, lastPort = 9092, 19000, 19004
)

// fixture is a running Server.
type fixture struct {
	*proxy.Server
	t     testing.TB
	logs  *observer.ObservedLogs
	bound map[string]string
	clock clock
	// stop ends Serve, and served is closed once it has returned.
	stop   context.CancelFunc
	served chan struct{}
}

// option edits a test's Config.
type option = func(*proxy.Config)

func local(port int32) string { return fmt.Sprintf("127.0.0.1:%d", port) }

func baseConfig(seeds ...string) proxy.Config {
	return proxy.Config{
		Upstream: seeds, Listen: local(bootstrapPort), BrokerPorts: proxy.PortRange{First: firstPort, Last: lastPort},
		Settings: proxy.Settings{Advertise: "proxy.test"},
	}
}

func start(t testing.TB, cfg proxy.Config, options ...option) *fixture {
	t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	f := &fixture{t: t, logs: logs, bound: map[string]string{}, served: make(chan struct{})}
	cfg.Logger, f.clock.start = zap.New(core), time.Now()
	cfg.SetClock(f.clock.now)
	cfg.ListenFunc = func(address string) (net.Listener, error) {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		if err == nil {
			_, port, _ := net.SplitHostPort(address)
			f.bound[port] = ln.Addr().String()
		}
		return ln, err
	}
	for _, edit := range options {
		edit(&cfg)
	}
	var err error
	f.Server, err = proxy.New(cfg)
	must(t, err)
	var ctx context.Context
	ctx, f.stop = context.WithCancel(t.Context())
	go func() {
		defer close(f.served)
		_ = f.Serve(ctx)
	}()
	t.Cleanup(f.awaitStop)
	return f
}

func (f *fixture) awaitStop() {
	f.t.Helper()
	select {
	case <-f.served:
	case <-time.After(patience):
		f.t.Error("Serve did not return")
	}
}

// front starts a proxy whose seed is the first broker.
func (s *scripted) front(options ...option) *fixture {
	s.t.Helper()
	return start(s.t, baseConfig(s.nodes[0].address), options...)
}

// setup starts three plain brokers and a proxy that has listed them.
func setup(t testing.TB, options ...option) (*scripted, *fixture) {
	t.Helper()
	brokers := newScripted(t, scriptedOptions{})
	return brokers, brokers.front(options...).warm()
}

func (f *fixture) warm() *fixture {
	f.t.Helper()
	eventually(f.t, "the brokers are listed", func() bool { return len(f.Snapshot().Brokers) > 0 })
	return f
}

func inZone(zone string) option {
	return func(cfg *proxy.Config) { cfg.Settings.Policy.OwnZone = zone }
}

func limited(limits proxy.Limits) option { return func(cfg *proxy.Config) { cfg.Limits = limits } }

// dialer is a kgo.Dialer for the addresses that the proxy advertises.
func (f *fixture) dialer(ctx context.Context, network, address string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(address)
	if f.bound[port] == "" {
		f.t.Errorf("a client dialled %s, which is not the proxy", address)
		return nil, net.ErrClosed
	}
	return new(net.Dialer).DialContext(ctx, network, f.bound[port])
}

func (f *fixture) dial(port int32) *client {
	f.t.Helper()
	conn, err := f.dialer(f.t.Context(), "tcp", local(port))
	must(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	must(f.t, conn.SetDeadline(time.Now().Add(patience)))
	return &client{Conn: conn, t: f.t, id: "app"}
}

func (f *fixture) bootstrap() *client { return f.dial(bootstrapPort) }

func (f *fixture) broker(id int32) *client { return f.dial(firstPort + id) }

// consumer connects to a broker as a library that is hinted.
func (f *fixture) consumer(id int32) *client { return f.broker(id).as(java) }

// wantCloses checks that the proxy has chosen to end n connections, for this reason alone, and logged each.
func (f *fixture) wantCloses(reason ending.Reason, n uint64) {
	f.t.Helper()
	eventually(f.t, "the closes are logged", func() bool { return f.logs.FilterMessage("closing a connection: "+reason.String()).Len() >= int(n) })
	if got := f.Snapshot().Closes; !only(got, reason.String(), n) {
		f.t.Errorf("got the closes %v, want only %d for %s", got, n, reason.String())
	}
}

// only reports whether name has been counted n times, and nothing else at all.
func only(counts map[string]uint64, name string, n uint64) bool {
	var sum uint64
	for _, count := range counts {
		sum += count
	}
	return counts[name] == n && sum == n
}

func (f *fixture) awaitConnections(n int) {
	f.t.Helper()
	eventually(f.t, fmt.Sprintf("%d connections are open", n), func() bool { return f.Snapshot().OpenConnections == n })
}

func (f *fixture) warnings() []observer.LoggedEntry {
	return f.logs.FilterMessageSnippet("connection failed").All()
}

// wantFailure checks that exactly one connection failed, with one log line that says why.
func (f *fixture) wantFailure(cause ending.Cause, says string) {
	f.t.Helper()
	eventually(f.t, "a failure is logged", func() bool { return len(f.warnings()) > 0 })
	lines := f.warnings()
	text, _ := lines[0].ContextMap()["error"].(string)
	if got := f.Snapshot().Failures; !only(got, cause.String(), 1) || len(lines) != 1 || !strings.HasSuffix(lines[0].Message, cause.String()) || !strings.Contains(text, says) {
		f.t.Errorf("want one %s that says %q, got counts %v and %d lines, first %q: %s", cause, says, got, len(lines), lines[0].Message, text)
	}
}

func (f *fixture) wantNoFailure() {
	f.t.Helper()
	for _, line := range f.warnings() {
		f.t.Errorf("%s: %v", line.Message, line.ContextMap())
	}
}

// client speaks Kafka one frame at a time.
type client struct {
	net.Conn
	t    testing.TB
	id   string
	sent int32
}

// sentRequest is what is needed to read a response.
type sentRequest struct {
	kmsg.Request
	correlationID int32
}

func (c *client) frame(req kmsg.Request) ([]byte, sentRequest) {
	c.sent++
	return requestFrame(c.sent, c.id, req), sentRequest{req, c.sent}
}

func (c *client) write(pieces ...[]byte) {
	c.t.Helper()
	_, err := c.Write(slices.Concat(pieces...))
	must(c.t, err)
}

// send makes one write of all of reqs.
func (c *client) send(reqs ...kmsg.Request) []sentRequest {
	c.t.Helper()
	frames, sent := make([][]byte, len(reqs)), make([]sentRequest, len(reqs))
	for i, req := range reqs {
		frames[i], sent[i] = c.frame(req)
	}
	c.write(frames...)
	return sent
}

func (c *client) readFrame() []byte {
	c.t.Helper()
	frame, err := readFrame(c)
	must(c.t, err)
	return frame
}

func (c *client) receive(to sentRequest) kmsg.Response {
	c.t.Helper()
	frame, resp := c.readFrame(), to.ResponseKind()
	if got := int32(binary.BigEndian.Uint32(frame[4:])); got != to.correlationID {
		c.t.Fatalf("%s: correlation id %d, want %d", kmsg.NameForKey(to.Key()), got, to.correlationID)
	}
	must(c.t, resp.ReadFrom(frame[4+len(responseHead(0, resp)):]))
	return resp
}

func (c *client) ask(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	return c.receive(c.send(req)[0])
}

// software is a name and a version.
type software [2]string

var (
	java       = software{"apache-kafka-java", "4.4.0"}
	librdkafka = software{"librdkafka", "2.16.0"}
)

func (c *client) as(s software) *client {
	c.t.Helper()
	c.ask(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: s[0], ClientSoftwareVersion: s[1]})
	return c
}

// brokers asks for Metadata, and gives the addresses in it.
func (c *client) brokers() (addresses []string) {
	c.t.Helper()
	for _, b := range c.ask(metadata()).(*kmsg.MetadataResponse).Brokers {
		addresses = append(addresses, net.JoinHostPort(b.Host, fmt.Sprint(b.Port)))
	}
	return addresses
}

func (c *client) fetch(req *kmsg.FetchRequest) kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return c.ask(req).(*kmsg.FetchResponse).Topics[0].Partitions[0]
}

// reaches gives the node that a write on this connection goes to.
func (c *client) reaches(brokers *scripted) int32 {
	c.t.Helper()
	c.ask(produce(1, nil))
	writes := brokers.seen(kmsg.Produce)
	return writes[len(writes)-1].node
}

// rest reads until the connection ends.
func (c *client) rest() []byte {
	c.t.Helper()
	rest, err := io.ReadAll(c)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the connection stayed open")
	}
	return rest
}

func (c *client) wantClosed() {
	c.t.Helper()
	if rest := c.rest(); len(rest) > 0 {
		c.t.Fatalf("got %d bytes, want only the end of the connection", len(rest))
	}
}

func (c *client) closeWrite() {
	c.t.Helper()
	must(c.t, c.Conn.(interface{ CloseWrite() error }).CloseWrite())
}

func (c *client) secured(config *tls.Config) *client {
	c.Conn = tls.Client(c.Conn, config)
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func equalLists[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t testing.TB, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got error %v, want one that says %q", err, says)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", what)
		}
	}
}
