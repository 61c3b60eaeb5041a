package estimate

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// group has a member in each of its zones. All commit every 5 s, as by default.
type group struct {
	name   string
	driver harness.Consumer
	zones  []harness.Zone
	// rack is every member's client.rack.
	rack harness.Zone
}

// members are a running group.
type members struct {
	clients []harness.Client
	readers []*harness.Reader
}

func (g group) id(topic string) string { return g.name + "-" + topic }

func (g group) start(t *testing.T, bootstrap, topic string) (m members) {
	for i, zone := range g.zones {
		client := harness.NewClient(bootstrap, zone, topic)
		// An application keeps its client.id when it moves to a proxy, and assignors sort by it.
		client.ID, client.Group, client.Rack = fmt.Sprintf("%s-%d", g.id(topic), i), g.id(topic), string(g.rack)
		m.clients, m.readers = append(m.clients, client), append(m.readers, harness.Consume(t, g.driver, client))
	}
	return m
}

// settle waits until every member reads, and the group commits with no rebalance.
func (m members) settle(t *testing.T, cluster *harness.Cluster) {
	for _, reader := range m.readers {
		reader.AwaitProgress(t, 1)
	}
	meter := cluster.Meter(m.clients[0].Group)
	harness.Eventually(t, harness.Patience, "the group settles", func() error {
		meter.Reset()
		time.Sleep(6 * time.Second)
		if joins, commits := meter.Requests(kmsg.JoinGroup).Total(), meter.Requests(kmsg.OffsetCommit).Total(); joins > 0 || commits < int64(len(m.clients)) {
			return fmt.Errorf("%d joins and %d commits", joins, commits)
		}
		return nil
	})
}

func (m members) stop() {
	for _, reader := range m.readers {
		reader.Stop()
	}
}

// lag is in records.
func lag(t *testing.T, cluster *harness.Cluster, group, topic string) (sum int64) {
	ends, err := cluster.Admin.ListEndOffsets(t.Context(), topic)
	harness.Must(t, "listing the ends", err)
	commits, err := cluster.Admin.FetchOffsets(t.Context(), group)
	harness.Must(t, "fetching the commits", err)
	ends.Each(func(end kadm.ListedOffset) {
		commit, _ := commits.Lookup(topic, end.Partition)
		sum += end.Offset - commit.At
	})
	return sum
}
