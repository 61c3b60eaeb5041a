// Package mock is a cluster whose logs and commits are functions of time, for
// the estimate's tests and benchmark. It holds no records, so it can be of any size.
package mock

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/check"
)

// Cluster must not be changed once it is started.
type Cluster struct {
	// Racks has one entry for each broker, by node id.
	Racks    []string
	Topics   []Topic
	Groups   []Group
	Selector string
	// MaxVersions lowers those of some requests, for Dial.
	MaxVersions map[kmsg.Key]int16
	// Intercept may change a response of Dial's, or fail it.
	Intercept func(ctx context.Context, node int32, resp kmsg.Response) error

	started   time.Time
	addresses []string
	topics    map[string]int
	groups    map[string]int
}

// Topic has partitions that all grow alike. Partition p is led by node p, modulo the brokers, and followed by those after it.
type Topic struct {
	Name                 string
	Internal             bool
	Partitions, Replicas int
	Log                  func(elapsed time.Duration) Log
	// LeadersMove, if set, is when each partition passes to its second replica.
	LeadersMove time.Duration
}

// Log is a partition at one time.
type Log struct{ Start, LocalStart, End, Size int64 }

// Growing gives a log that has been written at one rate for an hour, and has lost nothing.
func Growing(recordsPerSecond float64, recordBytes int64) func(time.Duration) Log {
	return func(elapsed time.Duration) Log {
		end := int64(recordsPerSecond * (time.Hour + elapsed).Seconds())
		return Log{End: end, Size: end * recordBytes}
	}
}

// Group reads one topic. Group g is coordinated by node g, modulo the brokers.
type Group struct {
	Name, Type, Assignor, Topic string
	Members                     []Member
	// Commit gives every partition's offset. It is nil for a group that never commits.
	Commit func(elapsed time.Duration) int64
}

// Member is one of a group's consumers.
type Member struct {
	Host, ClientID, Rack string
	// Old gives it a subscription from before racks.
	Old        bool
	Partitions []int32
}

// Every commits, once a period, the position that a reader then has.
func Every(period, phase time.Duration, position func(time.Duration) int64) func(time.Duration) int64 {
	return func(elapsed time.Duration) int64 { return position(elapsed - (elapsed+phase)%period) }
}

func (c *Cluster) start(addresses []string) {
	c.started, c.addresses, c.topics, c.groups = time.Now(), addresses, map[string]int{}, map[string]int{}
	for i, t := range c.Topics {
		c.topics[t.Name] = i
	}
	for i, g := range c.Groups {
		c.groups[g.Name] = i
	}
}

// Start starts the clock, and lists the brokers that Dial reaches.
func (c *Cluster) Start() (brokers []check.Broker) {
	var addresses []string
	for node, rack := range c.Racks {
		addresses = append(addresses, fmt.Sprintf("broker-%d.invalid:9092", node))
		brokers = append(brokers, check.Broker{ID: int32(node), Address: addresses[node], Rack: rack})
	}
	c.start(addresses)
	return brokers
}

// Dial connects with no socket, so that a test can run on a fake clock.
func (c *Cluster) Dial(_ context.Context, address string) (check.Conn, error) {
	return conn{c, int32(slices.Index(c.addresses, address))}, nil
}

// Serve is Start on loopback ports, and gives a seed.
func (c *Cluster) Serve() (seed string, stop func(), err error) {
	front, err := kfake.NewCluster(kfake.NumBrokers(len(c.Racks)))
	if err != nil {
		return "", nil, err
	}
	c.start(front.ListenAddrs())
	front.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		front.KeepControl()
		resp := c.answer(front.CurrentNode(), req)
		return resp, nil, resp != nil
	})
	return c.addresses[0], front.Close, nil
}

type conn struct {
	cluster *Cluster
	node    int32
}

func (conn) Close() error { return nil }

// Request encodes both messages, which drops the fields that their version lacks.
func (c conn) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	req.SetVersion(req.MaxVersion())
	if version, lowered := c.cluster.MaxVersions[kmsg.Key(req.Key())]; lowered {
		req.SetVersion(version)
	}
	received := kmsg.RequestForKey(req.Key())
	received.SetVersion(req.GetVersion())
	if err := received.ReadFrom(req.AppendTo(nil)); err != nil {
		return nil, err
	}
	sent := c.cluster.answer(c.node, received)
	if sent == nil {
		return nil, kerr.UnsupportedVersion
	}
	if c.cluster.Intercept != nil {
		if err := c.cluster.Intercept(ctx, c.node, sent); err != nil {
			return nil, err
		}
	}
	resp := req.ResponseKind()
	return resp, resp.ReadFrom(sent.AppendTo(nil))
}
