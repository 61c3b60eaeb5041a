package consumer

import (
	"time"

	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// cluster is brokers 1 to 3 in zones a to c, and a clock.
type cluster struct {
	*topology.View
	now time.Time
}

func newCluster() *cluster {
	c := &cluster{topology.New(false).View(""), time.Unix(1e9, 0)}
	c.list(1, 1, 2, 3)
	return c
}

func (c *cluster) wait(d time.Duration) { c.now = c.now.Add(d) }

func (c *cluster) list(from int32, ids ...int32) bool {
	var listed []topology.Broker
	for _, id := range ids {
		listed = append(listed, topology.Broker{ID: id, Host: "broker", Port: id, Rack: string('a' + id - 1)})
	}
	return c.LearnBrokers(from, listed, c.now)
}

// say has a broker describe topic t, whose partitions are all alike.
func (c *cluster) say(from, leader, epoch int32, isr ...int32) {
	p := topology.Partition{Leader: leader, Epoch: epoch, Replicas: []int32{1, 2, 3}, ISR: isr}
	c.LearnTopic(from, topology.TopicInfo{Name: "t", Partitions: []topology.Partition{p, p}}, c.now)
}
