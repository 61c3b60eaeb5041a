package proxy_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/proxy/internal/relay"
	"github.com/zoneproxy/zoneproxy/routing"
)

func TestUnworkableConfigIsRefused(t *testing.T) {
	t.Parallel()
	for says, edit := range map[string]option{
		"upstream: name at least one":  func(cfg *proxy.Config) { cfg.Upstream = nil },
		`"kafka" is not HOST:PORT`:     func(cfg *proxy.Config) { cfg.Upstream = []string{"kafka"} },
		"listen: name an address":      func(cfg *proxy.Config) { cfg.Listen = "" },
		"ends before it starts":        func(cfg *proxy.Config) { cfg.BrokerPorts.Last = 1 },
		"brokers need endpoints":       func(cfg *proxy.Config) { cfg.BrokerPorts = proxy.PortRange{} },
		"listener needs a certificate": func(cfg *proxy.Config) { cfg.SNIRouting = true },
		"must be a host with no port":  func(cfg *proxy.Config) { cfg.Settings.Advertise = "proxy:9092" },
		"its only variables":           func(cfg *proxy.Config) { cfg.Settings.AdvertiseByZone = map[string]string{"az1": "{rack}.test"} },
	} {
		cfg := baseConfig(local(1))
		edit(&cfg)
		_, err := proxy.New(cfg)
		wantError(t, err, says)
	}
}

func TestFailedStartReleasesItsPorts(t *testing.T) {
	t.Parallel()
	var bound []net.Listener
	cfg := baseConfig(local(1))
	cfg.ListenFunc = func(address string) (net.Listener, error) {
		if address == local(lastPort) {
			return nil, errors.New("in use")
		}
		ln, err := net.Listen("tcp", local(0))
		bound = append(bound, ln)
		return ln, err
	}
	_, err := proxy.New(cfg)
	wantError(t, err, "broker-ports: in use")
	equal(t, "ports bound first", len(bound), 1+lastPort-firstPort)
	for _, ln := range bound {
		equal(t, "was closed", errors.Is(ln.Close(), net.ErrClosed), true)
	}
}

func TestPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	cfg := baseConfig(local(1))
	cfg.Listen = serveEach(t, func(net.Conn) {})
	_, err := proxy.New(cfg)
	wantError(t, err, "listen: listen tcp "+cfg.Listen)
}

func TestReloadAppliesToOpenConnections(t *testing.T) {
	t.Parallel()
	_, f := setup(t)
	c := f.consumer(0)
	equal(t, "hint with no zone", c.fetch(fetch(16)).PreferredReadReplica, -1)
	must(t, f.Reload(proxy.Settings{
		Policy:    routing.Policy{Rules: rules(t, "east-c@127.0.0.0/8"), Aliases: map[string]string{"east-c": "az3"}},
		Advertise: "fallback.test", AdvertiseByZone: map[string]string{"east-c": "c-{id}.test"},
	}))
	equal(t, "hint", c.fetch(fetch(16)).PreferredReadReplica, 2)
	equal(t, "broker", c.brokers()[1], "c-1.test:19001")
	wantError(t, f.Reload(proxy.Settings{Advertise: "bad:1"}), "advertise")
	equal(t, "broker after a refused reload", c.brokers()[1], "c-1.test:19001")
}

func TestObserveReturnsSteeredConsumers(t *testing.T) {
	t.Parallel()
	_, f := setup(t, inZone("az2"))
	c := f.consumer(1)
	equal(t, "hint while steering", c.fetch(fetch(16)).PreferredReadReplica, -1)
	must(t, f.Reload(proxy.Settings{Policy: routing.Policy{OwnZone: "az2", Mode: routing.Observe}}))
	equal(t, "follower's hint", c.fetch(fetch(16)).PreferredReadReplica, 0)
	equal(t, "leader's hint", f.consumer(0).fetch(fetch(16)).PreferredReadReplica, -1)
}

func TestBypassSendsClientsAway(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	bootstrap, c := f.bootstrap(), f.broker(1)
	bootstrap.brokers()
	c.brokers()
	must(t, f.Reload(proxy.Settings{Policy: routing.Policy{Mode: routing.Bypass}}))
	f.advance(3 * time.Second)
	c.wantClosed()
	equalLists(t, "brokers", bootstrap.brokers(), brokers.node(0).address, brokers.node(1).address, brokers.node(2).address)
	equal(t, "broker, to a client that knows only broker ports", f.broker(1).brokers()[1], brokers.node(1).address)
	f.wantNoFailure()
}

// drain starts a Drain, and returns once it has reached the connections.
func (f *fixture) drain(ctx context.Context, idle *client) <-chan error {
	idle.ask(apiVersions())
	done := make(chan error, 1)
	go func() { done <- f.Drain(ctx) }()
	idle.wantClosed()
	idle.Close()
	return done
}

func TestDrainAnswersWhatItForwardedAndForwardsNoMore(t *testing.T) {
	t.Parallel()
	eachPath(t, func(t *testing.T, p path) {
		resume := make(chan struct{})
		p.brokers.on(func(c *call) bool {
			if c.key == kmsg.Produce {
				<-resume
			}
			return false
		})
		c := p.connect()
		sent := c.send(produce(1, []byte("in flight")))
		wantWrites(t, p.brokers, [][]byte{[]byte("in flight")})
		done := p.drain(t.Context(), p.connect())
		wantError(t, p.Ready(), "shutting down")
		close(resume)
		c.receive(sent[0])
		c.wantClosed()
		c.send(produce(1, []byte("would be repeated")), produce(0, []byte("crossed the close")))
		c.Close()
		must(t, <-done)
		p.awaitStop()
		eventually(t, "the brokers' connections end", func() bool { return p.brokers.openConnections() == 0 })
		wantWrites(t, p.brokers, [][]byte{[]byte("in flight"), []byte("crossed the close")})
		p.wantNoFailure()
	})
}

func TestDrainWaitsForWritesThatASlowBrokerHasYetToTake(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	resume := make(chan struct{})
	brokers.on(func(c *call) bool {
		if c.key == kmsg.Produce {
			<-resume
		}
		return false
	})
	c, deaf, records := f.broker(0), f.broker(0), noise(1, 8<<10)
	frames, _ := wantBackPressure(t, c, requestFrame(1, c.id, produce(0, records)))
	c.closeWrite()
	deaf.ask(apiVersions())
	done := f.drain(t.Context(), f.broker(0))
	// A client that ignores the close is cut once its grace is over.
	f.advanceUntil("one connection is left", func() bool { return f.Snapshot().OpenConnections == 1 })
	f.advance(time.Second)
	close(resume)
	must(t, <-done)
	wantWrites(t, brokers, slices.Repeat([][]byte{records}, frames-1))
}

func TestDrainCutsWhatIsLeftWhenItsTimeIsUp(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	brokers.on(func(c *call) bool { return c.key == kmsg.Produce })
	c := f.broker(0)
	c.send(produce(1, nil))
	wantWrites(t, brokers, [][]byte{nil})
	ctx, cancel := context.WithCancel(t.Context())
	done := f.drain(ctx, f.broker(0))
	cancel()
	equal(t, "error", <-done, context.Canceled)
	c.wantClosed()
	f.awaitStop()
}

func TestStoppingClosesConnectionsAtAnyStage(t *testing.T) {
	t.Parallel()
	gate := newDialGate()
	brokers, f := setup(t, gate.install)
	silent, halfway, relaying, dialling := f.broker(0), f.broker(0), f.broker(0), f.broker(0)
	halfway.write(declared(100))
	relaying.brokers()
	gate.shut()
	dialling.send(metadata())
	<-gate.waiting
	f.stop()
	f.awaitStop()
	for _, c := range []*client{silent, halfway, relaying, dialling} {
		c.wantClosed()
	}
	eventually(t, "the brokers' connections end", func() bool { return brokers.openConnections() == 0 })
	f.wantNoFailure()
}

func TestReadyNeedsABroker(t *testing.T) {
	t.Parallel()
	brokers, gate := newScripted(t, scriptedOptions{}), newDialGate()
	gate.cut.Store(brokers.node(0).address, true)
	f := brokers.front(gate.install)
	wantError(t, f.Ready(), "no route")
	must(t, f.Live())
	gate.cut.Clear()
	must(t, f.Ready())
	f.Unready()
	wantError(t, f.Ready(), "shutting down")
	equal(t, "node while unready", f.broker(1).reaches(brokers), 1)
}

func TestReadyOutlivesASoleSeedThatHangs(t *testing.T) {
	t.Parallel()
	brokers, hung := newScripted(t, scriptedOptions{}), serveEach(t, func(net.Conn) { <-t.Context().Done() })
	var hangs atomic.Bool
	f := brokers.front(func(cfg *proxy.Config) {
		cfg.DialFunc = func(ctx context.Context, address string) (net.Conn, error) {
			if hangs.Load() && address == cfg.Upstream[0] {
				address = hung
			}
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}).warm()
	must(t, f.Ready())
	hangs.Store(true)
	f.skip(time.Minute)
	must(t, f.Ready())
}

func TestLiveFollowsHousekeepingAndNotKafka(t *testing.T) {
	t.Parallel()
	gate := newDialGate()
	gate.cut.Store(local(1), true)
	f := start(t, baseConfig(local(1)), gate.install)
	f.skip(time.Minute)
	wantError(t, f.Live(), "last checked")
	f.advance(relay.TickEvery)
	must(t, f.Live())
}

func TestProbeLogsInAndPicksVersions(t *testing.T) {
	t.Parallel()
	brokers, gate := newScripted(t, scriptedOptions{sasl: true}), newDialGate()
	gate.kill(brokers, 0)
	cfg := baseConfig(brokers.node(0).address, brokers.node(1).address)
	gate.install(&cfg)
	holding("secret")(&cfg)
	conn, err := proxy.Probe(t.Context(), cfg)
	must(t, err)
	defer conn.Close()
	equal(t, "address", conn.Address(), brokers.node(1).address)
	resp, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), conn)
	must(t, err)
	equal(t, "version", resp.Version, resp.MaxVersion())
	equal(t, "brokers", len(resp.Brokers), 2)
}

func TestCloseReleasesWhatNewBound(t *testing.T) {
	t.Parallel()
	cfg := proxy.Config{Upstream: []string{local(1)}, Listen: local(0), Mappings: []proxy.Mapping{{Broker: local(1), Advertise: local(2)}}}
	server, err := proxy.New(cfg)
	must(t, err)
	must(t, server.Close())
	if conn, err := net.Dial("tcp", server.Addr().String()); err == nil {
		conn.Close()
		t.Error("the port is still bound")
	}
	must(t, server.Serve(t.Context()))
}
