// Package zonecluster runs an in-process Kafka cluster whose brokers are in
// different zones, for the demo and for quick tests. It is kfake with racks,
// followers, in-sync sets, brokers that stop, and byte counters on the brokers' side.
//
//	cluster, err := zonecluster.Start(zonecluster.Config{})
//	defer cluster.Close()
//	err = cluster.CreateTopic("orders", 6, 3)
//	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...))
package zonecluster

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The racks of the default cluster, whose node ids are 0, 1 and 2.
const (
	ZoneA = "use1-az1"
	ZoneB = "use1-az2"
	ZoneC = "use1-az3"
)

// Config describes a cluster. The zero value is three brokers in three zones.
type Config struct {
	// Racks has one entry for each broker, by node id. "" is a broker with no rack.
	Racks []string
	// RackSelector makes leaders act as with RackAwareReplicaSelector: a fetch
	// with a follower's rack gets a hint and no records.
	RackSelector bool
	// TLS serves TLS. kfake.TLS would hide the frames from this package.
	TLS *tls.Config
	// Network, if set, gives the brokers the source addresses of its dialers.
	Network *Network
	// Options go to kfake, for SASL, ACLs and the like.
	Options []kfake.Opt
}

// Exchange is one request to a broker, and the response that it is about to get.
type Exchange struct {
	Broker   int32
	ClientID string
	Request  kmsg.Request
	// Response is nil for a Produce with acks=0.
	Response kmsg.Response
}

// Cluster is a running cluster. Its methods are safe for concurrent use.
type Cluster struct {
	// Fake is the cluster underneath, for faults and control functions.
	Fake *kfake.Cluster

	cfg     Config
	brokers []*broker
	meter   meter

	// mu is held around calls into Fake, which never return once it has closed.
	mu           sync.Mutex
	closed       bool
	placements   map[partitionID]placement
	interceptors []func(Exchange)
}

// Start starts a cluster on free ports of 127.0.0.1.
func Start(cfg Config) (*Cluster, error) {
	if len(cfg.Racks) == 0 {
		cfg.Racks = []string{ZoneA, ZoneB, ZoneC}
	}
	c := &Cluster{cfg: cfg, meter: meter{racks: cfg.Racks, traffic: Traffic{}}, placements: map[partitionID]placement{}}
	listen := func(_, address string) (net.Listener, error) {
		b := newBroker(c, int32(len(c.brokers)))
		c.brokers = append(c.brokers, b)
		return b, b.start(address)
	}
	fake, err := kfake.NewCluster(append(slices.Clone(cfg.Options), kfake.NumBrokers(len(cfg.Racks)), kfake.ListenFn(listen))...)
	if err != nil {
		return nil, fmt.Errorf("starting the embedded cluster: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Fake = fake
	return c, nil
}

// Close stops every broker.
func (c *Cluster) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.Fake.Close()
}

// Addrs lists the brokers' addresses, by node id.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.brokers))
	for i, b := range c.brokers {
		addrs[i] = b.Addr().String()
	}
	return addrs
}

// Rack gives a broker's zone.
func (c *Cluster) Rack(node int32) string { return c.cfg.Racks[node] }

// Intercept shows fn every later exchange, from the connections' goroutines.
// It may change the response, or block to delay it.
func (c *Cluster) Intercept(fn func(Exchange)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interceptors = append(c.interceptors, fn)
}

// StopBroker closes a broker's port and connections. It leaves Metadata and the
// in-sync sets, and in-sync followers take over the partitions that it led.
func (c *Cluster) StopBroker(node int32) error {
	c.brokers[node].stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, p := range c.placements {
		inSync := c.running(p.inSync)
		if len(inSync) > 0 && c.Fake.LeaderFor(id.topic, id.partition) == node {
			if err := c.Fake.MoveTopicPartition(id.topic, id.partition, inSync[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

// StartBroker brings a stopped broker back on its port, as a follower.
func (c *Cluster) StartBroker(node int32) error {
	b := c.brokers[node]
	return b.start(b.Addr().String())
}

func (c *Cluster) running(nodes []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(nodes), func(node int32) bool { return !c.brokers[node].isRunning() })
}

// answer turns kfake's response into a multi-zone cluster's.
func (c *Cluster) answer(x Exchange) error {
	c.mu.Lock()
	if c.closed || c.Fake == nil {
		c.mu.Unlock()
		return net.ErrClosed
	}
	c.edit(x)
	interceptors := c.interceptors
	c.mu.Unlock()
	for _, intercept := range interceptors {
		intercept(x)
	}
	return nil
}
