package producers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// keyedSlack is how much later than directly a keyed record may seem to land: the feed's interval, the
// polling and a busy machine. A hidden leader costs more than this.
const keyedSlack = 700 * time.Millisecond

// rackAwareClient is the one config that the producers of every zone share.
func rackAwareClient(bootstrap string, zone harness.Zone, topic string) harness.Client {
	c := harness.NewClient(bootstrap, zone, topic)
	c.ID, c.Rack, c.Properties = "writer-"+c.ID, "local", harness.Properties{"partitioner.rack.aware": "true"}
	return c
}

func TestLocalRack(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	host := harness.NewHost(t)
	flags := []string{"--advertise", host, "--override", "client-id=writer-*,local-rack=local"}
	// The balancer gives each connection to the next replica.
	bootstrap := cluster.Balance(t, host, cluster.StartProxy(t, flags...), cluster.StartProxy(t, flags...))

	for _, driver := range []harness.Producer{harness.Java{}, harness.FranzGo{Options: []kgo.Opt{kgo.RackAwarePartitioning()}}} {
		for _, zone := range harness.Zones() {
			for _, transactional := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/transactions=%t", driver, zone, transactional), func(t *testing.T) {
					topic := servedTopic(t, cluster)
					start := func(bootstrap string) *writer {
						client, options := rackAwareClient(bootstrap, zone, topic), steadyFeed
						if transactional {
							client.TransactionalID, options.AbortEvery = client.ID, 7
						}
						return startWriter(t, cluster, driver, client, options)
					}
					w, control := start(bootstrap), start(cluster.Bootstrap())
					w.AwaitProgress(t, 400)
					// The meters count from the first batch.
					writes, direct := w.meter.Writes(), control.meter.Writes()
					t.Logf("%.1f%% of %d bytes local; %.0f%% directly", 100*writes.Share(zone), writes.Total(), 100*direct.Share(zone))
					writes.RequireLocal(t, zone)

					requireKeyedAsDirectly(t, w, control)
					committed := harness.NewClient(cluster.Bootstrap(), zone, topic)
					committed.ReadCommitted = true
					reader := harness.Consume(t, harness.FranzGo{}, committed)
					w.verify(t, reader, partitions)
					control.verify(t, reader, partitions)
				})
			}
		}
	}

	t.Run("others see the real racks", func(t *testing.T) {
		other := harness.NewClient(bootstrap, harness.ZoneA, servedTopic(t, cluster))
		printed := other.Tool(t, "BrokerApiVersionsCommand")
		metadata, err := kadm.NewClient(other.Connect(t)).BrokerMetadata(t.Context())
		harness.Must(t, "listing the brokers", err)
		for i, b := range cluster.Brokers {
			if rack := *metadata.Brokers[i].Rack; rack != string(b.Zone) || !strings.Contains(printed, "rack: "+rack) {
				t.Errorf("broker %d of %s is in %s for kadm, and kafka-broker-api-versions printed:\n%.2000s", b.ID, b.Zone, rack, printed)
			}
		}
		feed, reader := cluster.Feed(t, other.Topic), harness.Consume(t, harness.Java{}, other)
		cluster.Meter(other.ID).RequireLocalReads(t, harness.ZoneA, 3*time.Second)
		feed.Verify(t, reader)
	})
}

func requireKeyedAsDirectly(t *testing.T, w, control *writer) {
	t.Helper()
	took, direct := w.sendKeyed(t, partitions), control.sendKeyed(t, partitions)
	t.Logf("keyed records took %.2f s; %.2f s directly", took.Seconds(), direct.Seconds())
	if took > direct+keyedSlack {
		t.Errorf("want at most %s more", keyedSlack)
	}
}
