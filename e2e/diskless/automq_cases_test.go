package diskless

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// autoMQKeys are what an AutoMQ broker adds to ApiVersions.
func autoMQKeys() []int16 {
	return []int16{501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 514, 515, 516, 517, 518, 519, 600, 601, 602}
}

func (b backend) checkOwnKeys(t *testing.T, want []int16) {
	t.Helper()
	var own []int16
	request := &kmsg.ApiVersionsRequest{ClientSoftwareName: "harness", ClientSoftwareVersion: "1", NodeID: -1}
	for _, api := range ask[*kmsg.ApiVersionsResponse](t, harness.NewClient(b.Bootstrap(), harness.ZoneA, ""), request).ApiKeys {
		if api.ApiKey > kmsg.MaxKey {
			own = append(own, api.ApiKey)
		}
	}
	if slices.Sort(own); !slices.Equal(own, want) {
		t.Errorf("ApiVersions adds the keys %v, want %v", own, want)
	}
}

// describedRules gives a broker's own rules, which DescribeConfigs lists even when there are none.
func (b backend) describedRules(t *testing.T, broker *harness.Broker) string {
	t.Helper()
	described, err := b.Admin.DescribeBrokerConfigs(t.Context(), broker.ID)
	harness.Must(t, "describing a broker", err)
	i := slices.IndexFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == cidrSetting })
	if i < 0 {
		t.Fatalf("broker %d does not describe %s: %v", broker.ID, cidrSetting, described[0].Err)
	}
	return described[0].Configs[i].MaybeValue()
}

// autoMQAlone uses no proxy. It holds the simulator and the real brokers to the same facts.
func (b backend) autoMQAlone(t *testing.T) {
	topic := b.newTopic(t)
	b.checkOwnKeys(t, autoMQKeys())
	if got := b.describedRules(t, b.Brokers[1]); got != "" {
		t.Errorf("the brokers have the rules %q", got)
	}
	for _, p := range shown(t, named("app", b.Bootstrap(), harness.ZoneA, topic)) {
		if !slices.Equal(b.zonesOf(p.ISR), harness.Zones()) || len(p.Replicas) != len(harness.Zones()) {
			t.Errorf("with no tag, partition %d has the replicas %v, want one in each zone", p.Partition, p.Replicas)
		}
	}
	for id, zone := range map[string]harness.Zone{
		"automq_az=use1-az2":                    harness.ZoneB,
		"app&automq_az=use1-az3":                harness.ZoneC,
		"automq_az=use1-az2&automq_az=use1-az3": harness.ZoneB,
	} {
		b.checkLeadersIn(t, zone, named(id, b.Bootstrap(), harness.ZoneA, topic))
	}
	b.checkDropsMisroutedWrites(t, topic)
}

// checkDropsMisroutedWrites has a producer with no tag write, with acks=0, to the leaders that a tag is shown.
func (b backend) checkDropsMisroutedWrites(t *testing.T, topic string) {
	tagged, owners := leaders(t, named("automq_az=use1-az1", b.Bootstrap(), harness.ZoneA, topic)), leaders(t, named("app", b.Bootstrap(), harness.ZoneA, topic))
	c := harness.NewClient(b.Bootstrap(), harness.ZoneA, topic)
	client := c.Connect(t, kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.NoAck()))
	var want []int32
	for p := range int32(partitions) {
		_, err := client.Broker(int(tagged[p])).Request(t.Context(), blindWrite(topic, p))
		harness.Must(t, "writing with acks=0", err)
		if tagged[p] == owners[p] {
			want = append(want, p)
		}
	}
	stored := b.audit(t, topic)
	awaitArrivals(func() int { return partitions - len(stored.Records()) })
	var got []int32
	for _, r := range stored.Records() {
		got = append(got, r.Partition)
	}
	if slices.Sort(got); !slices.Equal(got, want) || len(want) == partitions {
		t.Errorf("the partitions %v took the write, want %v, whose owners were asked", got, want)
	}
}

func (b backend) setBrokerRules(t *testing.T) {
	altered, err := b.Admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: cidrSetting, Value: kmsg.StringPtr(harness.ZoneRules)}})
	harness.Must(t, "giving the brokers rules", err)
	harness.Must(t, "giving the brokers rules", altered[0].Err)
	for _, broker := range b.Brokers {
		harness.Eventually(t, harness.Patience, "the brokers have their rules", func() error {
			if got := b.describedRules(t, broker); got != harness.ZoneRules {
				return fmt.Errorf("broker %d has %q", broker.ID, got)
			}
			return nil
		})
	}
}

// brokerRulesAlone uses no proxy. It is also the control of observeIsNeutral.
func (b backend) brokerRulesAlone(t *testing.T) {
	topic := b.newTopic(t)
	b.checkLeadersIn(t, harness.ZoneB, named("automq_az=use1-az2", b.Bootstrap(), harness.ZoneA, topic))
	b.checkAppsAreLocal(t, via(b.Bootstrap()))
}

// observeIsNeutral covers clients that the brokers would place by their addresses, which the proxy hides.
func (b backend) observeIsNeutral(t *testing.T) {
	b.checkAppsAreLocal(t, via(b.startProxy(t, config{mode: "observe"}).Bootstrap()))
}
