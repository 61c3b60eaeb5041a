package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// followerFetchVersion brought KIP-392, in Kafka 2.4.
const followerFetchVersion = 11

// identify names the backend that the cluster shows itself to be, if it does.
func (c *Cluster) identify() (backend, evidence string) {
	byAPI := routing.Recognise(c.serves)
	if byAPI == routing.AutoMQ {
		return byAPI, "The brokers serve AutoMQ's zone router API"
	}
	if diskless := c.topicsWhere(Topic.diskless); len(diskless) > 0 {
		return routing.Inkless, fmt.Sprintf("There are diskless topics (%s)", some(diskless))
	}
	if byAPI == routing.Inkless {
		return byAPI, "The brokers serve Inkless's diskless API"
	}
	if slices.ContainsFunc(c.Brokers, func(b Broker) bool { return strings.HasPrefix(b.Rack, "warpstream") }) {
		return "warpstream", "The brokers have WarpStream's made-up rack"
	}
	return "", ""
}

func backend(cfg proxy.Config, c *Cluster) []Finding {
	name := cmp.Or(cfg.Backend.Name, "kafka")
	found, evidence := c.identify()
	leaderBound := c.topicsWhere(func(t Topic) bool { return t.LeaderBound && (cfg.Backend.AnyBroker || isLeaderless(cfg, t)) })
	unreadable := c.topicsWhere(func(t Topic) bool { return t.Configs == nil })
	one := func(severity Severity, code Code, problem, fix string) []Finding {
		return []Finding{{severity, code, problem, fix}}
	}
	switch {
	case found == name || name == "template":
		return nil
	case found == routing.Inkless && name == "kafka" && len(c.topicsWhere(Topic.diskless)) == 0:
		return one(Warning, WrongBackend, evidence+", but --backend is kafka. No diskless topic was seen; the traffic of any would cross zones.",
			"Use --backend inkless, which keeps follower reads for classic topics.")
	case found != "":
		return one(Error, WrongBackend, fmt.Sprintf("%s, but --backend is %s.", evidence, name), "Use --backend "+found+".")
	case len(leaderBound) > 0:
		return one(Error, WrongBackend,
			fmt.Sprintf("With --backend %s any broker must serve any partition, but a broker refused those that it does not lead, of %s.", name, some(leaderBound)),
			"Use --backend kafka. If only some topics are leaderless, name them in --leaderless-topics.")
	case name == routing.AutoMQ && c.MaxVersions != nil:
		return one(Warning, WrongBackend, "The brokers do not list AutoMQ's zone router API, and --backend automq turns follower reads off.",
			"Use --backend kafka, unless this is AutoMQ.")
	case name == routing.Inkless && c.MaxVersions != nil && len(unreadable) == 0:
		return one(Warning, WrongBackend, "No topic is diskless, so --backend inkless changes client ids for nothing.",
			"Use --backend kafka until there is a topic with diskless.enable=true.")
	case name == "kafka" && c.MaxVersions != nil && c.MaxVersions[kmsg.Fetch.Int16()] < followerFetchVersion:
		return one(Error, NoFollowerReads, "The brokers are too old to serve reads from followers.", "Upgrade to Kafka 2.4 or later.")
	}
	return nil
}

func isLeaderless(cfg proxy.Config, t Topic) bool {
	return cfg.Backend.Leaderless && (cfg.LeaderlessTopics.Empty() || cfg.LeaderlessTopics.Match(t.Name))
}

// replicas looks for partitions that some zone cannot read locally.
func replicas(cfg proxy.Config, c *Cluster) []Finding {
	if cfg.Backend.NoFollowers {
		return nil
	}
	racks := byRack(c.Brokers)
	delete(racks, "")
	var findings []Finding
	for _, rack := range slices.Sorted(maps.Keys(racks)) {
		remote := 0
		topics := c.topicsWhere(func(t Topic) bool {
			mayBeDiskless := cfg.Backend.Name == routing.Inkless && t.Configs == nil && !t.LeaderBound
			if t.diskless() || mayBeDiskless || isLeaderless(cfg, t) {
				return false
			}
			before := remote
			for _, p := range t.Partitions {
				if !slices.ContainsFunc(p.Replicas, func(node int32) bool { return slices.Contains(racks[rack], node) }) {
					remote++
				}
			}
			return remote > before
		})
		if remote > 0 {
			findings = append(findings, Finding{Warning, NoReplicaInZone,
				fmt.Sprintf("Consumers in %s must cross zones for %s with no replica there, of %s.", rack, count(remote, "partition"), some(topics)),
				fmt.Sprintf("Give those topics a replica in each of the %d zones with kafka-reassign-partitions.sh. "+
					"A new replica is one more crossing for each write, so it pays only if that zone reads the topic more than once.", len(racks))})
		}
	}
	return findings
}

func keyless(cfg proxy.Config, c *Cluster) []Finding {
	if cfg.KeylessTopics.Empty() {
		return nil
	}
	matches := func(t Topic) bool { return cfg.KeylessTopics.Match(t.Name) }
	if len(c.topicsWhere(matches)) == 0 {
		return []Finding{{Warning, KeylessTopics, fmt.Sprintf("--keyless-topics %s matches no topic that this login can see.", cfg.KeylessTopics),
			"Correct the patterns. They are globs that must match the whole name."}}
	}
	compacted := c.topicsWhere(func(t Topic) bool { return matches(t) && strings.Contains(t.Configs[cleanupConfig], "compact") })
	if len(compacted) == 0 {
		return nil
	}
	return []Finding{{Error, KeylessTopics,
		fmt.Sprintf("--keyless-topics matches compacted topics, whose records all have keys and would be delayed: %s.", some(compacted)),
		"Narrow the patterns so that they leave these out."}}
}
