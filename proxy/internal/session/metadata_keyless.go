package session

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/producer"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// hideRemoteLeaders picks out the requests that a keyless producer could have sent.
func hideRemoteLeaders(s *Session, r *request, decoded func() *kmsg.MetadataRequest) topicEdit {
	sh, ask := s.shared, producer.Ask{Library: producer.KeylessLibrary(s.library()), CorrelationID: r.CorrelationID}
	if sh.KeylessTopics.Empty() || ask.Library == producer.NoLibrary || !sh.KeylessClients.Empty() && !sh.KeylessClients.Match(r.who.id) {
		return nil
	}
	// Java's producer always allows topics to be created, and its admin client does not.
	if req := decoded(); req == nil || len(req.Topics) == 0 || ask.Library == producer.Java && !req.AllowAutoTopicCreation {
		return nil
	}
	return func(who *identity, resp *kmsg.MetadataResponse) { sh.showKeyless(who, ask, resp) }
}

func mayHideFrom(who *identity, library producer.Library) bool {
	// Java's request timeout is the least that its delivery timeout can be.
	unfit := consumes | producesInHaste
	if library == producer.FranzGo {
		// It would go on writing to a hidden partition's old leader, and never hear of it.
		unfit = consumes | producesBlind
	}
	return who.Mode == routing.Steer && who.Zone != "" && !who.client.does(unfit)
}

// showKeyless hides the leaders outside a producer's zone, when it can bear that.
func (sh *Shared) showKeyless(who *identity, ask producer.Ask, resp *kmsg.MetadataResponse) {
	var remote []*kmsg.MetadataResponseTopicPartition
	named, now := false, sh.Now()
	for _, t := range resp.Topics {
		if t.ErrorCode != 0 || t.IsInternal || t.Topic == nil || !sh.KeylessTopics.Match(*t.Topic) {
			continue
		}
		named, remote = true, append(remote, hideable(who, t.Partitions, now)...)
		for _, p := range t.Partitions {
			ask.Leaders += producer.LeaderDigest(*t.Topic, p.Partition, p.Leader, p.LeaderEpoch)
		}
	}
	if !named {
		return
	}
	who.client.shows(namesKeyless)
	ask.Worthwhile = len(remote) > 0 && mayHideFrom(who, ask.Library)
	wasHiding := who.client.keyless.Hiding()
	showing := who.client.keyless.Answer(ask, now)
	switch showing {
	case producer.ShowAllAndAsk:
		remote[0].ErrorCode = kerr.ReplicaNotAvailable.Code
	case producer.ShowLocal:
		for _, p := range remote {
			// With an error, Java would never stop asking.
			if p.Leader = topology.NoBrokerID; ask.Library == producer.FranzGo {
				p.ErrorCode = kerr.LeaderNotAvailable.Code
			}
		}
	}
	if hiding := showing == producer.ShowLocal; hiding && !wasHiding {
		sh.Counters.Count(stats.HideLeaders)
	} else if wasHiding && !hiding {
		sh.Counters.Count(stats.RevealLeaders)
	}
}

// hideable gives the partitions led from other zones, if the client's has a healthy leader.
func hideable(who *identity, partitions []kmsg.MetadataResponseTopicPartition, now time.Time) (remote []*kmsg.MetadataResponseTopicPartition) {
	healthy := false
	for i := range partitions {
		p := &partitions[i]
		switch leader, _ := who.Brokers.ByID(p.Leader); {
		case p.ErrorCode != 0 || !leader.Live:
		case leader.Rack != who.Zone:
			remote = append(remote, p)
		case len(p.ISR) >= min(2, len(p.Replicas)) && !who.View.Topology().Suspected(p.Leader, now):
			healthy = true
		}
	}
	if !healthy {
		return nil
	}
	return remote
}

// watchKeylessWrite comes before a write is forwarded.
func watchKeylessWrite(s *Session, who *identity) {
	if wire.ProduceTimeout(s.conn.FromClient()) < producer.LongestKeylessWait {
		s.shows(who, producesInHaste)
	}
	who.client.keyless.Wrote(who.Broker.Rack == who.Zone)
}
