package proxy_test

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/proxy"
)

// shortened gives a frame that is whole, and lacks the last n bytes of its message.
func shortened(frame []byte, n int) []byte { return sized(frame[4 : len(frame)-n]) }

type badBytes struct {
	sent  []byte
	cause ending.Cause
	says  string
}

func badRequests() map[string]badBytes {
	return map[string]badBytes{
		"garbage":            {noise(1, 1000), ending.FrameLimit, "max-frame-bytes"},
		"HTTP":               {[]byte("GET / HTTP/1.1\r\nHost: kafka\r\n\r\n"), ending.BadRequest, "speaks HTTP"},
		"HTTP/2":             {[]byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), ending.BadRequest, "speaks HTTP"},
		"TLS":                {[]byte{0x16, 3, 1, 2, 0, 1}, ending.TLS, "the client speaks TLS"},
		"PROXY v1":           {[]byte("PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n"), ending.ProxyProtocol, "not listed in proxy-protocol-from"},
		"PROXY v2":           {[]byte("\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00"), ending.ProxyProtocol, "not listed in proxy-protocol-from"},
		"negative length":    {declared(-1), ending.FrameLimit, "declares -1 bytes"},
		"huge length":        {declared(math.MaxInt32), ending.FrameLimit, "declares 2147483647 bytes"},
		"empty frame":        {declared(0), ending.BadRequest, "does not fit"},
		"negative key":       {sized([]byte{0xff, 0xff, 0, 0, 0, 0, 0, 1, 0, 0}), ending.BadRequest, "is not Kafka"},
		"overlong client.id": {sized([]byte{0, 3, 0, 0, 0, 0, 0, 1, 0x7f, 0xff}), ending.BadRequest, "does not fit"},
		"cut Fetch":          {shortened(requestFrame(1, "app", fetch(16)), 20), ending.BadRequest, "does not fit"},
		"cut Produce":        {shortened(requestFrame(1, "app", requestAt(kmsg.Produce, 3)), 9), ending.BadRequest, "does not fit"},
		"cut SaslHandshake":  {shortened(requestFrame(1, "app", requestAt(kmsg.SASLHandshake, 1)), 1), ending.BadRequest, "malformed SaslHandshake"},
	}
}

func TestBadRequestEndsThatConnectionAlone(t *testing.T) {
	t.Parallel()
	for name, test := range badRequests() {
		t.Run(name, func(t *testing.T) {
			brokers, f := setup(t)
			bystander, c := f.broker(0), f.broker(0)
			bystander.brokers()
			c.write(test.sent)
			c.wantClosed()
			f.wantFailure(test.cause, test.says)
			f.awaitConnections(1)
			bystander.brokers()
			equal(t, "requests forwarded", len(brokers.matching(func(c *call) bool { return c.clientID != ownID })), 2)
		})
	}
}

func TestWritesAheadOfGarbageAreDelivered(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	f.broker(0).write(requestFrame(1, "app", produce(0, []byte("good"))), declared(-1))
	wantWrites(t, brokers, [][]byte{[]byte("good")})
	f.wantFailure(ending.FrameLimit, "declares -1 bytes")
}

func TestBadResponseEndsThatConnectionAlone(t *testing.T) {
	t.Parallel()
	small, large := responseFrame(1, fetched(16, []byte("records"))), responseFrame(1, fetched(16, noise(1, 1<<20)))
	listing := responseFrame(1, &kmsg.MetadataResponse{Version: 12, Brokers: []kmsg.MetadataResponseBroker{{Host: realHost}}})
	for name, test := range map[string]struct {
		req  kmsg.Request
		sent []byte
		says string
	}{
		"out of order":      {fetch(16), responseFrame(2, fetched(16, nil)), "correlation id 2 came when 1 was due"},
		"unasked for":       {produce(0, nil), small, "no request asked for"},
		"half-way":          {fetch(16), small[:len(small)-5], "half-way"},
		"half-way, spliced": {fetch(16), large[:len(large)/2], "half-way"},
		"half a length":     {fetch(16), small[:2], "half-way"},
		"negative length":   {fetch(16), declared(-9), "-9 bytes"},
		"empty frame":       {fetch(16), declared(0), "does not fit"},
		"HTTP":              {metadata(), []byte("HTTP/1.1 400 Bad Request\r\n\r\n"), "the broker speaks HTTP"},
		"records too long":  {fetch(16), shortened(small, 6), "Fetch v16 response: a field does not fit"},
		"cut Metadata":      {metadata(), shortened(listing, 8), "Metadata v12 response"},
	} {
		t.Run(name, func(t *testing.T) {
			brokers, f := setup(t)
			bystander, c := f.broker(0), f.broker(1)
			bystander.brokers()
			brokers.on(func(c *call) bool {
				if c.node != 1 || c.correlationID != 1 {
					return false
				}
				_, _ = c.Write(test.sent)
				return c.Close() == nil
			})
			c.send(test.req)
			got := c.rest()
			if _, err := readFrame(bytes.NewReader(got)); err == nil || bytes.Contains(got, []byte(realHost)) {
				t.Errorf("the client got %q", got)
			}
			f.wantFailure(ending.BadResponse, test.says)
			f.awaitConnections(1)
			bystander.brokers()
		})
	}
}

func TestStallEndsThatConnectionAlone(t *testing.T) {
	t.Parallel()
	write := requestFrame(1, "app", produce(1, noise(1, 1<<20)))
	response := responseFrame(1, fetched(unwalkedFetch, noise(1, 1<<20)))
	for name, test := range map[string]struct {
		client func(*client)
		broker func(*scripted, *call)
		says   string
	}{
		"frame declared and never sent": {func(c *client) { c.write(declared(100)) }, nil, "the client sent part of a frame"},
		"write that stops half-way":     {func(c *client) { c.write(write[:len(write)/2]) }, nil, "the client sent part of a frame"},
		"client that never reads": {
			func(c *client) { c.write(bytes.Repeat(requestFrame(1, c.id, fetch(unwalkedFetch)), 256)) },
			func(_ *scripted, c *call) { _, _ = c.Write(response) }, "the client has read nothing",
		},
		"response that stops half-way": {
			func(c *client) { c.send(fetch(unwalkedFetch)) },
			func(_ *scripted, c *call) { _, _ = c.Write(response[:len(response)/2]) }, "the broker sent part of a frame",
		},
		"broker that never reads": {
			func(c *client) { _, _ = flood(c, write, floodBytes) },
			func(s *scripted, _ *call) { s.hang() }, "the broker has read nothing",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			brokers, f := setup(t)
			brokers.on(func(c *call) bool {
				if c.node == 1 {
					test.broker(brokers, c)
				}
				return c.node == 1 || c.key == kmsg.JoinGroup
			})
			idle, polling := f.broker(0), f.broker(0)
			idle.brokers()
			polling.send(requestAt(kmsg.JoinGroup, 5))
			test.client(f.broker(1))
			f.advanceUntil("a connection fails", func() bool { return len(f.warnings()) > 0 })
			f.wantFailure(ending.Stalled, test.says)
			f.awaitConnections(2)
			idle.brokers()
		})
	}
}

func TestConnectionOfADepartedClientIsNotKeptByAHungBroker(t *testing.T) {
	t.Parallel()
	for name, reqs := range map[string][]kmsg.Request{
		"waiting for a response":     {produce(1, nil)},
		"waiting for room in flight": {produce(1, nil), produce(1, nil), produce(1, nil)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			brokers, f := setup(t, limited(proxy.Limits{InFlight: 2}))
			brokers.on(func(*call) bool { brokers.hang(); return true })
			c := f.broker(0)
			c.send(reqs...)
			wantWrites(t, brokers, [][]byte{nil})
			c.Close()
			f.advanceUntil("it is gone", func() bool { return f.Snapshot().OpenConnections == 0 })
		})
	}
}

func TestFailuresAreAllCountedAndFewLogged(t *testing.T) {
	t.Parallel()
	_, f := setup(t)
	for range 100 {
		// With a broker attached, its close follows at once and must not hide the cause.
		c := f.bootstrap()
		c.ask(apiVersions())
		c.write(declared(-1))
		c.wantClosed()
	}
	f.awaitConnections(0)
	equal(t, "count", f.Snapshot().Failures[ending.FrameLimit.String()], 100)
	equal(t, "lines", len(f.warnings()), 10)
	f.bootstrap().write([]byte("GET /"))
	eventually(t, "another cause is logged", func() bool { return len(f.warnings()) == 11 })
}

func TestClientsTextStaysTextInLogs(t *testing.T) {
	t.Parallel()
	const text = "x\n{\"level\":\"error\"}\r\x1b[2J\x00\xff%s"
	for _, encoder := range []func(zapcore.EncoderConfig) zapcore.Encoder{zapcore.NewJSONEncoder, zapcore.NewConsoleEncoder} {
		var out zaptest.Buffer
		_, f := setup(t, func(cfg *proxy.Config) {
			cfg.Logger = zap.New(zapcore.NewCore(encoder(zap.NewProductionEncoderConfig()), zapcore.Lock(&out), zap.DebugLevel))
		})
		c := f.bootstrap()
		c.id = strings.Repeat(text, 1000)
		c.send(&kmsg.SASLHandshakeRequest{Mechanism: c.id})
		c.wantClosed()
		f.stop()
		f.awaitStop()
		line := out.Stripped()
		equal(t, "line names the client", strings.Contains(line, `"x\n{\"level`), true)
		equal(t, fmt.Sprintf("control bytes in %q", line), strings.ContainsAny(line, "\n\r\x1b\x00"), false)
		equal(t, "line is short", len(line) < 2000, true)
	}
}
