package proxy_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// dialGate holds up the proxy's dials while it is shut, and fails those to an
// address that is cut. A closed port would do only until another test takes it.
type dialGate struct {
	closed          atomic.Bool
	waiting, opened chan struct{}
	cut             sync.Map
}

func newDialGate() *dialGate {
	return &dialGate{waiting: make(chan struct{}, 64), opened: make(chan struct{})}
}

func (g *dialGate) shut() { g.closed.Store(true) }
func (g *dialGate) open() { close(g.opened) }

func (g *dialGate) install(cfg *proxy.Config) {
	cfg.DialFunc = func(ctx context.Context, address string) (net.Conn, error) {
		if _, cut := g.cut.Load(address); cut {
			return nil, errors.New("dial " + address + ": no route")
		}
		if g.closed.Load() {
			g.waiting <- struct{}{}
			select {
			case <-g.opened:
			case <-ctx.Done():
			}
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
}

func (g *dialGate) kill(brokers *scripted, id int32) {
	g.cut.Store(brokers.node(id).address, true)
	brokers.kill(id)
}

func TestEachPortLeadsToItsBrokerFromTheStart(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{ids: []int32{1001, 1002, 1004}})
	for port, id := range map[int32]int32{19001: 1001, 19002: 1002, 19004: 1004} {
		equal(t, "node", brokers.front().dial(port).reaches(brokers), id)
	}
	equalLists(t, "brokers", brokers.front().bootstrap().brokers(), "proxy.test:19001", "proxy.test:19002", "proxy.test:19004")
}

func TestPortWithNoBrokerTakesNoWrite(t *testing.T) {
	t.Parallel()
	brokers, f := setup(t)
	c := f.broker(4)
	c.send(produce(0, nil))
	c.wantClosed()
	f.wantFailure(ending.Unreachable, "port 19004")
	equal(t, "writes", len(brokers.seen(kmsg.Produce)), 0)
}

func TestNewAndMovedBrokersAreFound(t *testing.T) {
	t.Parallel()
	gate := newDialGate()
	brokers, f := setup(t, gate.install)
	brokers.add(3)
	equal(t, "new node", f.broker(3).reaches(brokers), 3)
	gate.cut.Store(brokers.node(1).address, true)
	brokers.add(1)
	equal(t, "moved node", f.broker(1).reaches(brokers), 1)
	f.wantNoFailure()
}

func TestDeadSeedsArePassedOver(t *testing.T) {
	t.Parallel()
	brokers, gate := newScripted(t, scriptedOptions{}), newDialGate()
	gate.kill(brokers, 0)
	gate.kill(brokers, 1)
	f := start(t, baseConfig(brokers.node(0).address, brokers.node(1).address, brokers.node(2).address), gate.install)
	for range 4 {
		equalLists(t, "brokers", f.bootstrap().brokers(), "proxy.test:19002")
	}
	f.wantNoFailure()
}

func TestKnownBrokersOutliveTheOnlySeed(t *testing.T) {
	t.Parallel()
	gate := newDialGate()
	brokers, f := setup(t, gate.install)
	gate.kill(brokers, 0)
	equalLists(t, "brokers", f.bootstrap().brokers(), "proxy.test:19001", "proxy.test:19002")
}

func TestDialThatHangsIsGivenUp(t *testing.T) {
	t.Parallel()
	gate := newDialGate()
	gate.shut()
	f := newScripted(t, scriptedOptions{}).front(gate.install, func(cfg *proxy.Config) { cfg.DialTimeout = 50 * time.Millisecond })
	c := f.bootstrap()
	c.send(metadata())
	c.wantClosed()
	f.wantFailure(ending.Unreachable, "timeout")
}

func TestInterchangeableBrokersMayShareAPort(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{ids: []int32{0, 1, 6}})
	f := brokers.front(backend(t, "warpstream"))
	equalLists(t, "brokers", f.bootstrap().brokers(), "proxy.test:19000", "proxy.test:19001", "proxy.test:19001")
	equal(t, "port of the node reached", f.dial(19001).reaches(brokers)%5, 1)
	f.wantNoFailure()
}

func backend(t testing.TB, name string) option {
	b, err := routing.ParseBackend(name)
	must(t, err)
	return func(cfg *proxy.Config) { cfg.Backend = b }
}

func TestMappingEndsACollision(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{ids: []int32{0, 1, 6}})
	f := brokers.front(func(cfg *proxy.Config) {
		cfg.Mappings = []proxy.Mapping{{Broker: brokers.node(6).address, Listen: "0.0.0.0:30006"}}
	})
	equalLists(t, "brokers", f.bootstrap().brokers(), "proxy.test:19000", "proxy.test:19001", "proxy.test:30006")
	equal(t, "node by port", f.dial(19001).reaches(brokers), 1)
	equal(t, "node by mapping", f.dial(30006).reaches(brokers), 6)
	f.wantNoFailure()
}

func TestMappingsAlone(t *testing.T) {
	t.Parallel()
	brokers := newScripted(t, scriptedOptions{})
	f := start(t, proxy.Config{Mappings: []proxy.Mapping{
		{Broker: brokers.node(0).address, Listen: local(30000), Advertise: "zero.test:443"},
		{Broker: brokers.node(1).address, Advertise: "elsewhere.test:9092"},
	}})
	c := f.dial(30000)
	equal(t, "node", c.reaches(brokers), 0)
	got := c.brokers()
	equalLists(t, "mapped brokers", got[:2], "zero.test:443", "elsewhere.test:9092")
	equal(t, "unmapped broker", got[2], "127.0.0.1:0")
	f.wantFailure(ending.PortCollision, "has no mapping")
}

func TestDialMappingsRedirect(t *testing.T) {
	t.Parallel()
	brokers, tunnel := newScripted(t, scriptedOptions{}), newScripted(t, scriptedOptions{ids: []int32{7}})
	f := brokers.front(func(cfg *proxy.Config) {
		cfg.DialMappings = map[string]string{brokers.node(1).address: tunnel.node(7).address}
	})
	equal(t, "node", f.broker(1).reaches(tunnel), 7)
}

// stranded gives a proxy whose client "app" was sent to node 1, which then died.
func stranded(t *testing.T) (*scripted, *fixture) {
	gate := newDialGate()
	brokers, f := setup(t, inZone("az2"), gate.install)
	equal(t, "hint", f.consumer(0).fetch(fetch(16)).PreferredReadReplica, 1)
	gate.kill(brokers, 1)
	return brokers, f
}

func TestStandInReturnsAConsumerToTheLeader(t *testing.T) {
	t.Parallel()
	brokers, f := stranded(t)
	c := f.broker(1)
	c.ask(&kmsg.ApiVersionsRequest{Version: 5, ClientSoftwareName: java[0], ClientSoftwareVersion: java[1], ClusterID: new("cluster"), NodeID: 1})
	hello := brokers.last(kmsg.ApiVersions).req.(*kmsg.ApiVersionsRequest)
	equal(t, "node check is blank", hello.NodeID == -1 && hello.ClusterID == nil, true)
	got := c.fetch(fetch(16))
	equal(t, "error", got.ErrorCode, 0)
	equal(t, "hint", got.PreferredReadReplica, 0)
	equal(t, "stand-ins", f.Snapshot().Events[stats.StandIn.String()], 1)
}

func TestStandInTakesNoWrite(t *testing.T) {
	t.Parallel()
	for _, reqs := range [][]kmsg.Request{{produce(1, nil)}, {metadata(), produce(0, nil)}} {
		brokers, f := stranded(t)
		c := f.consumer(1)
		c.send(reqs...)
		c.rest()
		f.awaitConnections(1)
		equal(t, "writes", len(brokers.seen(kmsg.Produce)), 0)
	}
}

func TestOnlyKnownConsumersGetAStandIn(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]func(*client){
		"stranger":       func(*client) {},
		"blind producer": func(c *client) { c.send(produce(0, nil)); c.fetch(fetch(16)) },
	} {
		_, f := stranded(t)
		known, c := f.broker(0), f.broker(1)
		known.id, c.id = name, name
		before(known)
		c.send(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: java[0], ClientSoftwareVersion: java[1]})
		c.wantClosed()
		f.wantFailure(ending.Unreachable, "no route")
	}
}

func TestLibraryThatIsNotHintedGetsNoStandIn(t *testing.T) {
	t.Parallel()
	_, f := stranded(t)
	c := f.broker(1)
	c.send(apiVersions())
	c.wantClosed()
	f.wantFailure(ending.Unreachable, "no route")
}

func TestStandInEndsWhenTheBrokerIsBack(t *testing.T) {
	t.Parallel()
	brokers, f := stranded(t)
	c := f.consumer(1)
	c.fetch(fetch(16))
	f.advance(time.Second)
	brokers.add(1)
	f.bootstrap().brokers()
	f.advance(time.Second)
	c.wantClosed()
	equal(t, "node", f.broker(1).reaches(brokers), 1)
}

func TestMemberThatKeepsADeadCoordinatorIsToldOfItsMove(t *testing.T) {
	t.Parallel()
	franzGo := software{"kgo", "v1.21.0"}
	for _, name := range []string{"kafka", "automq"} {
		gate := newDialGate()
		brokers, f := setup(t, backend(t, name), gate.install)
		brokers.on(answering(kmsg.Heartbeat.Int16(), &kmsg.HeartbeatResponse{ErrorCode: kerr.NotCoordinator.Code}))
		f.broker(1).as(franzGo).commit()
		gate.kill(brokers, 1)
		equal(t, name+": after a greeting", f.broker(1).as(franzGo).heartbeat(), kerr.NotCoordinator.Code)
		stranger := f.broker(1)
		stranger.id = "stranger"
		equal(t, name+": with none", stranger.heartbeat(), kerr.NotCoordinator.Code)
		for _, req := range []kmsg.Request{fetch(16), produce(1, nil)} {
			c := f.broker(1).as(franzGo)
			c.send(req)
			c.wantClosed()
			equal(t, name+": records through a stand-in", len(brokers.seen(kmsg.Key(req.Key()))), 0)
		}
	}
}
