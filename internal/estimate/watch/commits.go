package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchVersion of OffsetFetch, in Kafka 3.0, is the first to take several groups.
const batchVersion = 8

// sampleCommits takes one sample of each group that b coordinates.
func (w *watcher) sampleCommits(ctx context.Context, b *broker) {
	var asked []kmsg.OffsetFetchRequestGroup
	w.mu.Lock()
	for _, g := range b.groups {
		if !g.denied {
			group := kmsg.NewOffsetFetchRequestGroup()
			group.Group = g.Name
			asked = append(asked, group)
		}
	}
	w.mu.Unlock()
	for len(asked) > 0 {
		// The version is not known until the request is sent, so both forms are filled in.
		resp, err := (&kmsg.OffsetFetchRequest{Group: asked[0].Group, Groups: asked}).RequestWith(ctx, b)
		if err != nil {
			w.failed(ctx, fmt.Sprintf("broker %d's groups have fewer samples, or none", b.id), err)
			return
		}
		if resp.Version >= batchVersion {
			w.addCommits(resp.Groups...)
			return
		}
		w.addCommits(asBatched(asked[0].Group, resp))
		asked = asked[1:]
	}
}

func asBatched(name string, resp *kmsg.OffsetFetchResponse) kmsg.OffsetFetchResponseGroup {
	group := kmsg.OffsetFetchResponseGroup{Group: name, ErrorCode: resp.ErrorCode}
	for _, t := range resp.Topics {
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition(p))
		}
		group.Topics = append(group.Topics, topic)
	}
	return group
}

func (w *watcher) addCommits(groups ...kmsg.OffsetFetchResponseGroup) {
	at := time.Now()
	for _, answer := range groups {
		if !w.answered(kmsg.OffsetFetch, answer.Group, answer.ErrorCode) {
			continue
		}
		w.update(answer.Group, func(g *Group) {
			for _, t := range answer.Topics {
				for _, commit := range t.Partitions {
					p := w.partition(t.Topic, t.TopicID, commit.Partition)
					if p == nil || !p.Log.sampled() || commit.ErrorCode != 0 || commit.Offset < 0 {
						continue
					}
					if g.Cursors[p] == nil {
						g.Cursors[p] = &Cursor{}
					}
					g.Cursors[p].add(at, commit.Offset, &p.Log)
				}
			}
		})
	}
}
