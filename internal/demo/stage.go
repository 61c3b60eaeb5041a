package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"

	"github.com/zoneproxy/zoneproxy/cidr"
	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

const (
	// localRack is the client.rack of every zone's producers.
	localRack    = "local"
	keylessTopic = "clicks"
	keyedTopic   = "orders"
	partitions   = 6
)

// zone is one zone's network and its proxy.
type zone struct {
	name  string
	block netip.Prefix
	proxy *proxy.Server
}

// stage is a cluster with a proxy in each of its zones.
type stage struct {
	cluster *zonecluster.Cluster
	network *zonecluster.Network
	zones   []zone
	hosts   int

	stop    context.CancelFunc
	serving sync.WaitGroup
}

func newStage() (*stage, error) {
	network := &zonecluster.Network{}
	cluster, err := zonecluster.Start(zonecluster.Config{Network: network})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &stage{cluster: cluster, network: network, stop: stop, zones: []zone{
		{name: zonecluster.ZoneA, block: netip.MustParsePrefix("10.0.0.0/19")},
		{name: zonecluster.ZoneB, block: netip.MustParsePrefix("10.0.32.0/19")},
		{name: zonecluster.ZoneC, block: netip.MustParsePrefix("10.0.64.0/19")},
	}}
	err = errors.Join(
		cluster.CreateTopic(keylessTopic, partitions, len(s.zones)),
		cluster.CreateTopic(keyedTopic, partitions, len(s.zones)),
		s.startProxies(ctx),
	)
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stage) startProxies(ctx context.Context) error {
	var blocks []cidr.Block
	for _, z := range s.zones {
		blocks = append(blocks, cidr.Block{Zone: z.name, Prefix: z.block})
	}
	overrides := []routing.Override{{ClientID: routing.NewPatterns("*-Produce-*", "web-tracker"), LocalRack: localRack}}
	for i, z := range s.zones {
		server, err := onFreePorts(len(s.zones), proxy.Config{
			Upstream:   s.cluster.Addrs(),
			Listen:     "127.0.0.1:0",
			Settings:   proxy.Settings{Policy: routing.Policy{Overrides: overrides, Rules: cidr.NewTable(blocks, cidr.First), OwnZone: z.name}},
			CountBy:    []proxy.Dimension{proxy.ByTopic},
			ListenFunc: s.network.Listen,
		})
		if err != nil {
			return fmt.Errorf("starting the proxy of %s: %w", z.name, err)
		}
		s.zones[i].proxy = server
		// A proxy that stops early shows as its clients' failure.
		s.serving.Go(func() { _ = server.Serve(ctx) })
	}
	return nil
}

// onFreePorts tries port ranges at random, below those that systems give to
// outgoing connections. No system call asks for several ports in a row.
func onFreePorts(brokers int, cfg proxy.Config) (server *proxy.Server, err error) {
	const lowest, span, tries = 20_000, 10_000, 20
	for range tries {
		first := uint16(lowest + rand.N(span))
		cfg.BrokerPorts = proxy.PortRange{First: first, Last: first + uint16(brokers) - 1}
		if server, err = proxy.New(cfg); err == nil {
			break
		}
	}
	return server, err
}

// rules gives the zones' blocks as --cidr-blocks takes them.
func (s *stage) rules() string {
	var rules []string
	for _, z := range s.zones {
		rules = append(rules, fmt.Sprintf("%s@%s", z.name, z.block))
	}
	return strings.Join(rules, "<>")
}

// newHost gives a client an address of its own in a zone.
func (s *stage) newHost(z zone) netip.Addr {
	s.hosts++
	octets := z.block.Addr().As4()
	octets[3] = byte(10 + s.hosts)
	return netip.AddrFrom4(octets)
}

func (s *stage) close() {
	s.stop()
	s.serving.Wait()
	s.cluster.Close()
}
