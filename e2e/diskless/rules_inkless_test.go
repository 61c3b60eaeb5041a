package diskless

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// inklessRules repeat Inkless 0.47: any broker takes a diskless partition, and other topics are classic.
type inklessRules struct{}

var inklessTag = regexp.MustCompile(`(?:^|[ ,])diskless_az=([^=, ]*)`)

func (inklessRules) protocol() (*kversion.Versions, []int16) { return kversion.V4_2_0(), inklessKeys() }

func (inklessRules) settings(l *layout, r kmsg.DescribeConfigsRequestResource) []kmsg.DescribeConfigsResponseResourceConfig {
	topic := l.topics[r.ResourceName]
	if r.ResourceType != kmsg.ConfigResourceTypeTopic || topic == nil {
		return nil
	}
	return []kmsg.DescribeConfigsResponseResourceConfig{{
		Name: disklessSetting, Value: new(strconv.FormatBool(topic.diskless)),
		ConfigType: kmsg.ConfigTypeBoolean, Source: kmsg.ConfigSourceDynamicTopicConfig,
	}}
}

// zone is the first tag, cut at hyphens until it is a live broker's rack, since libraries add suffixes to client.id.
func (inklessRules) zone(v visit) harness.Zone {
	match := inklessTag.FindStringSubmatch(v.clientID)
	if match == nil {
		return ""
	}
	tag := match[1]
	for tag != "" && len(v.liveIn(harness.Zone(tag), v.live())) == 0 {
		tag = tag[:max(0, strings.LastIndex(tag, "-"))]
	}
	return harness.Zone(tag)
}

func (r inklessRules) describe(v visit, p *kmsg.MetadataResponseTopicPartition) {
	zone := r.zone(v)
	local := v.liveIn(zone, v.live())
	if v.diskless && len(v.replicas) == 1 {
		show(p, pick(v.name, local, v.live()))
		return
	}
	p.Leader, p.Replicas, p.ISR = v.owner, v.replicas, v.liveAmong(v.replicas)
	p.OfflineReplicas = slices.DeleteFunc(slices.Clone(v.replicas), func(id int32) bool { return slices.Contains(p.ISR, id) })
	if v.diskless {
		// Managed replicas are shown as they are, even with a leader that is none of them.
		p.Leader = pick(v.name, v.liveIn(zone, v.replicas), local, p.ISR, v.live())
	}
}

func (inklessRules) takesWrite(v visit) bool { return v.diskless || v.broker == v.owner }

func (inklessRules) readFrom(v visit) int32 {
	if v.diskless || v.broker == v.owner || v.fetchVersion >= 11 && slices.Contains(v.replicas, v.broker) {
		return v.broker
	}
	return refuse
}

func (inklessRules) lag(visit) time.Duration { return 0 }

func (r inklessRules) listsOffsets(v visit) bool { return r.takesWrite(v) }
