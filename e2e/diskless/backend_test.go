package diskless

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const (
	partitions      = 6
	disklessSetting = "diskless.enable"
	cidrSetting     = "automq.zone.cidr.blocks"
)

// A backend is a running cluster, real or simulated.
type backend struct {
	*harness.Cluster
	name string // for --backend
	// disklessReplicas is set on Inkless, which places such topics itself.
	disklessReplicas int16
}

// newTopic is diskless. Where a test may say so, its owners are spread evenly over the zones.
func (b backend) newTopic(t *testing.T) (topic string) {
	t.Helper()
	if b.disklessReplicas > 0 {
		topic = b.CreatePlacedTopic(t, partitions, b.disklessReplicas, harness.Properties{disklessSetting: "true"})
	} else {
		var owners [][]int32
		for p := range partitions {
			owners = append(owners, []int32{b.Brokers[p%len(b.Brokers)].ID})
		}
		topic = b.CreateTopic(t, owners...)
	}
	b.awaitOffsetsAtEveryBroker(t, topic)
	return topic
}

// awaitOffsetsAtEveryBroker waits until the topic is open everywhere, which on AutoMQ is some time after its owners have it.
func (b backend) awaitOffsetsAtEveryBroker(t *testing.T, topic string) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: topic}}
	for p := range int32(partitions) {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p, CurrentLeaderEpoch: -1, Timestamp: -1})
	}
	for _, broker := range b.Brokers {
		harness.Eventually(t, harness.Patience, fmt.Sprintf("broker %d lists every partition's offsets", broker.ID), func() (err error) {
			for _, p := range ask[*kmsg.ListOffsetsResponse](t, named("app", broker.Address(), harness.ZoneA, topic), request).Topics[0].Partitions {
				err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
			}
			return err
		})
	}
}

func (b backend) startProxy(t *testing.T, c config, flags ...string) *harness.Proxy {
	t.Helper()
	return harness.StartProxy(t, harness.ProxyOptions{
		Flags: append([]string{"--upstream", b.Bootstrap(), "--backend", b.name}, flags...), Config: c.String(),
	})
}

// A config is the part of a proxy's settings that tests reload.
type config struct {
	mode string
	// shift makes the rules place each zone's clients that many zones further on.
	shift int
}

func (c config) zoneOf(source harness.Zone) harness.Zone {
	zones := harness.Zones()
	return zones[(slices.Index(zones, source)+c.shift)%len(zones)]
}

func (c config) String() string {
	var rules []string
	for _, source := range harness.Zones() {
		rules = append(rules, fmt.Sprintf("%s@%s/32", c.zoneOf(source), source.Source()))
	}
	return fmt.Sprintf("mode: %s\ncidr-blocks: %s\n", c.mode, strings.Join(rules, "<>"))
}

// ask sends one request to the client's first bootstrap address.
func ask[R kmsg.Response](t *testing.T, c harness.Client, request kmsg.Request) R {
	t.Helper()
	c.Bootstrap, _, _ = strings.Cut(c.Bootstrap, ",")
	client := c.Connect(t)
	defer client.Close()
	response, err := client.SeedBrokers()[0].RetriableRequest(t.Context(), request)
	harness.Must(t, "asking "+kmsg.NameForKey(request.Key()), err)
	return response.(R)
}

func metadataRequest(topic string) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
}

// shown gives the partitions of its topic as a client is shown them, in order.
func shown(t *testing.T, c harness.Client) []kmsg.MetadataResponseTopicPartition {
	t.Helper()
	all := ask[*kmsg.MetadataResponse](t, c, metadataRequest(c.Topic)).Topics[0].Partitions
	if len(all) != partitions {
		t.Fatalf("%q is shown %d partitions, want %d", c.ID, len(all), partitions)
	}
	slices.SortFunc(all, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	return all
}

func leaders(t *testing.T, c harness.Client) (ids []int32) {
	t.Helper()
	for _, p := range shown(t, c) {
		ids = append(ids, p.Leader)
	}
	return ids
}

// zonesOf lists the zones that these brokers are in, each once.
func (b backend) zonesOf(ids []int32) (zones []harness.Zone) {
	for _, broker := range b.Brokers {
		if slices.Contains(ids, broker.ID) {
			zones = append(zones, broker.Zone)
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}

func (b backend) checkLeadersIn(t *testing.T, zone harness.Zone, c harness.Client) {
	t.Helper()
	if got := b.zonesOf(leaders(t, c)); !slices.Equal(got, []harness.Zone{zone}) {
		t.Errorf("%q from %s is shown leaders in %v, want only %s", c.ID, c.Zone, got, zone)
	}
}

// named is a client with exactly this client.id.
func named(id, bootstrap string, zone harness.Zone, topic string) harness.Client {
	return harness.Client{ID: id, Bootstrap: bootstrap, Zone: zone, Topic: topic}
}
