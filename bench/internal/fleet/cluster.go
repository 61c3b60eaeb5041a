// Package fleet counts what many mock brokers do for a real client, with a proxy and with none.
package fleet

import (
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/upstream"
	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
)

// Zone is where the clients are.
const Zone = zonecluster.ZoneA

// Shape is a cluster, and the topics that its clients use.
type Shape struct {
	Brokers, Topics, Partitions int
	NoRacks                     bool
}

func (s Shape) String() string {
	text := fmt.Sprintf("%d brokers, %d topics of %d partitions", s.Brokers, s.Topics, s.Partitions)
	if s.NoRacks {
		text += ", no racks"
	}
	return text
}

// replicas places the n-th partition as Kafka does: the leaders in turn, and each one's followers all over the other zones.
func (s Shape) replicas(n int) []int32 {
	leader, round, perZone := n%s.Brokers, n/s.Brokers, s.Brokers/3
	nodes := []int32{int32(leader)}
	for i := 1; i < 3; i++ {
		nodes = append(nodes, int32((leader/3+round)%perZone*3+(leader+i)%3))
	}
	return nodes
}

// Cluster has brokers in three zones, and three replicas of each partition.
type Cluster struct {
	*zonecluster.Cluster
	Shape
	topics []string

	mu sync.Mutex
	// written counts the records that each client.id has had acknowledged.
	written map[string]float64
}

// Start must be followed by Close.
func Start(shape Shape) (*Cluster, error) {
	racks := make([]string, shape.Brokers)
	for i := range racks {
		if !shape.NoRacks {
			racks[i] = []string{zonecluster.ZoneA, zonecluster.ZoneB, zonecluster.ZoneC}[i%3]
		}
	}
	brokers, err := zonecluster.Start(zonecluster.Config{Racks: racks})
	if err != nil {
		return nil, err
	}
	c := &Cluster{Cluster: brokers, Shape: shape, written: map[string]float64{}}
	for i := range shape.Topics {
		c.topics = append(c.topics, fmt.Sprintf("fleet-%04d", i))
		assignment := make([][]int32, shape.Partitions)
		for p := range assignment {
			assignment[p] = shape.replicas(i*shape.Partitions + p)
		}
		if err := c.CreateTopicOn(c.topics[i], assignment); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

// Reset starts every Load anew.
func (c *Cluster) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.written)
	c.ResetTraffic()
}

func (c *Cluster) countWrite(clientID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.written[clientID]++
}

// Load is what the brokers did for one client since Reset.
type Load struct {
	// Requests and Bytes are for each record if the client writes, since on a slow host twins write unequal numbers.
	Requests, Bytes float64
	// Fetched counts the bytes of Fetch responses, and Local those of them from Zone.
	Fetched, Local float64
}

// LoadOf counts one client.id. With proxied, it adds what any proxy asked on its own connections.
func (c *Cluster) LoadOf(clientID string, proxied bool) (load Load) {
	for flow, moved := range c.Traffic() {
		if flow.ClientID != clientID && (!proxied || flow.ClientID != upstream.OwnClientID) {
			continue
		}
		load.Requests += float64(moved.Requests)
		load.Bytes += float64(moved.ToBroker + moved.ToClient)
		if flow.Key == kmsg.Fetch {
			load.Fetched += float64(moved.ToClient)
		}
		if flow.Key == kmsg.Fetch && flow.Rack == Zone {
			load.Local += float64(moved.ToClient)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	records := max(c.written[clientID], 1)
	load.Requests, load.Bytes = load.Requests/records, load.Bytes/records
	return load
}
