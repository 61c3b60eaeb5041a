package diskless

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// autoMQRules repeat AutoMQ 1.7: one broker of each zone stands in for a partition's owner, for that zone's clients only.
type autoMQRules struct{}

func (autoMQRules) protocol() (*kversion.Versions, []int16) { return kversion.V3_9_0(), autoMQKeys() }

func (autoMQRules) settings(l *layout, r kmsg.DescribeConfigsRequestResource) []kmsg.DescribeConfigsResponseResourceConfig {
	blocks := kmsg.DescribeConfigsResponseResourceConfig{Name: cidrSetting, ConfigType: kmsg.ConfigTypeString, Source: kmsg.ConfigSourceDefaultConfig}
	if value, set := l.brokerSettings[cidrSetting]; set {
		blocks.Value, blocks.Source = &value, kmsg.ConfigSourceDynamicDefaultBrokerConfig
	}
	// The resource with no name has only what was set for all brokers.
	if r.ResourceType != kmsg.ConfigResourceTypeBroker || r.ResourceName == "" && blocks.Value == nil {
		return nil
	}
	return []kmsg.DescribeConfigsResponseResourceConfig{blocks}
}

// zone is the client's tag, or else that of the longest of the brokers' own blocks that holds its address.
func (autoMQRules) zone(v visit) (zone harness.Zone) {
	options, _ := url.ParseQuery(v.clientID)
	if tag := options.Get("automq_az"); tag != "" {
		return harness.Zone(tag)
	}
	longest := -1
	for rule := range strings.SplitSeq(v.brokerSettings[cidrSetting], "<>") {
		name, blocks, _ := strings.Cut(rule, "@")
		for text := range strings.SplitSeq(blocks, ",") {
			if block, err := netip.ParsePrefix(text); err == nil && block.Contains(v.source) && block.Bits() > longest {
				zone, longest = harness.Zone(name), block.Bits()
			}
		}
	}
	return zone
}

// standIn is the broker that acts for another in a zone: itself if it is there, or if no broker is.
func (autoMQRules) standIn(v visit, broker int32, zone harness.Zone) int32 {
	local := v.liveIn(zone, v.live())
	if b := v.brokers[broker]; len(local) == 0 || b == nil || b.Zone == zone {
		return broker
	}
	return local[int(broker-1)/len(harness.Zones())%len(local)]
}

func (r autoMQRules) describe(v visit, p *kmsg.MetadataResponseTopicPartition) {
	leader := r.standIn(v, v.owner, r.zone(v))
	switch {
	case v.moving:
		show(p, v.owner)
		// kafka-go gives up on a partition with no leader, so it is sent to the next one.
		if v.clientID != "" && !strings.Contains(v.clientID, "github.com/segmentio/kafka-go") {
			p.Leader, p.ErrorCode = -1, kerr.LeaderNotAvailable.Code
		}
	case len(v.liveIn(r.zone(v), v.live())) > 0:
		show(p, leader)
	default:
		var followers []int32
		for _, zone := range harness.Zones() {
			if follower := r.standIn(v, v.owner, zone); follower != leader {
				followers = append(followers, follower)
			}
		}
		show(p, leader, followers...)
	}
}

func (r autoMQRules) takesWrite(v visit) bool {
	return !v.moving && v.broker == r.standIn(v, v.owner, r.zone(v))
}

func (r autoMQRules) readFrom(v visit) int32 {
	if self := v.brokers[v.broker]; v.moving || self == nil || v.broker != r.standIn(v, v.owner, self.Zone) {
		return refuse
	}
	if v.fetchVersion < 11 {
		return v.broker // such a fetch has no rack, and its tag is not read
	}
	reader := r.standIn(v, v.broker, cmp.Or(harness.Zone(v.rack), r.zone(v)))
	if reader != v.broker && v.rack == "" {
		return refuse
	}
	return reader
}

// lag is that of the owner's snapshots, which a stand-in reads. A real one is milliseconds behind, or seconds under load.
func (autoMQRules) lag(v visit) time.Duration {
	if v.broker == v.owner {
		return 0
	}
	return 300 * time.Millisecond
}

func (autoMQRules) listsOffsets(v visit) bool { return !v.moving }
