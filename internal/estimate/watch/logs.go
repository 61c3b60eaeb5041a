package watch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The timestamps by which ListOffsets names a log's ends.
const (
	latest        = -1
	earliest      = -2
	earliestLocal = -4
	// tieredVersion of ListOffsets came with Kafka 3.9, where tiered storage left early access.
	tieredVersion = 9
)

// sampleLogs takes one sample of these partitions, which b leads.
func (w *watcher) sampleLogs(ctx context.Context, b *broker, partitions []*Partition) {
	ends, version, err := w.listOffsets(ctx, b, partitions, latest)
	at := time.Now()
	if b.silent = err != nil; b.silent {
		w.failed(ctx, fmt.Sprintf("broker %d's partitions and groups have fewer samples", b.id), err)
		w.doubtLayout()
		return
	}
	// Most partitions of a large cluster are quiet, and need no more questions.
	var grown []*Partition
	for _, p := range partitions {
		switch end, given := ends[p]; {
		case !given:
			w.doubtLayout()
		case p.Log.sampled() && p.Log.last.end == end && p.Log.last.broker == b.id:
			unchanged := p.Log.last
			unchanged.at = at
			p.Log.add(unchanged)
		default:
			grown = append(grown, p)
		}
	}
	sizes, sizeErr := w.logSizes(ctx, b, grown)
	starts, startErr := w.logStarts(ctx, b, grown, version)
	if err := errors.Join(sizeErr, startErr); err != nil {
		w.failed(ctx, fmt.Sprintf("broker %d's logs have fewer samples of their size, or none", b.id), err)
	}
	for _, p := range grown {
		p.Log.add(logSample{at: at, broker: b.id, start: starts.of(p), end: ends[p], size: sizes.of(p)})
	}
}

// answers holds one offset or size for each partition that had no error.
type answers map[*Partition]int64

func (a answers) of(p *Partition) int64 {
	if n, given := a[p]; given {
		return n
	}
	return unknown
}

// logStarts gives the first offsets on b's disks. Only a tiered log keeps its
// local start up to date, and only there is it past the log's start.
func (w *watcher) logStarts(ctx context.Context, b *broker, partitions []*Partition, version int16) (answers, error) {
	starts, _, err := w.listOffsets(ctx, b, partitions, earliest)
	if err != nil || version < tieredVersion {
		return starts, err
	}
	local, _, err := w.listOffsets(ctx, b, partitions, earliestLocal)
	for p, start := range starts {
		starts[p] = max(start, local.of(p))
	}
	return starts, err
}

// listOffsets needs the partitions of a topic to be adjacent.
func (w *watcher) listOffsets(ctx context.Context, b *broker, partitions []*Partition, timestamp int64) (offsets answers, version int16, err error) {
	if len(partitions) == 0 {
		return nil, 0, nil
	}
	req := kmsg.NewPtrListOffsetsRequest()
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic.Name})
		}
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.Timestamp = p.Index, timestamp
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, asked)
	}
	resp, err := req.RequestWith(ctx, b)
	if err != nil {
		return nil, 0, err
	}
	offsets = make(answers, len(partitions))
	for _, t := range resp.Topics {
		for _, answer := range t.Partitions {
			if answer.ErrorCode == 0 && answer.Offset >= 0 {
				offsets[w.partition(t.Topic, [16]byte{}, answer.Partition)] = answer.Offset
			}
		}
	}
	return offsets, resp.Version, nil
}

// logSizes asks for all of b's logs the first time. No topic's ACL hides one
// there, so that shows which topics Metadata has left out without a word.
func (w *watcher) logSizes(ctx context.Context, b *broker, partitions []*Partition) (answers, error) {
	if b.sizesRefused || b.logsListed && len(partitions) == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrDescribeLogDirsRequest()
	if b.logsListed {
		req.Topics = logDirTopics(partitions)
	}
	resp, err := req.RequestWith(ctx, b)
	if err != nil {
		b.sizesRefused = errors.Is(err, kerr.UnsupportedVersion)
		return nil, err
	}
	// Before v3 a refusal is an empty answer. Asking again would only fill the audit log.
	if resp.ErrorCode == kerr.ClusterAuthorizationFailed.Code || resp.Version < 3 && len(resp.Dirs) == 0 {
		b.sizesRefused = true
		w.note(Gap{MissingACL: "Describe on Cluster", Effect: "records' sizes are unknown, and topics and groups that the login may not describe are left out unnamed"}, "")
		return nil, nil
	}
	b.logsListed = resp.ErrorCode == 0
	return w.sizesIn(resp), kerr.ErrorForCode(resp.ErrorCode)
}

func logDirTopics(partitions []*Partition) (topics []kmsg.DescribeLogDirsRequestTopic) {
	for i, p := range partitions {
		if i == 0 || p.Topic != partitions[i-1].Topic {
			topics = append(topics, kmsg.DescribeLogDirsRequestTopic{Topic: p.Topic.Name})
		}
		topic := &topics[len(topics)-1]
		topic.Partitions = append(topic.Partitions, p.Index)
	}
	return topics
}

func (w *watcher) sizesIn(resp *kmsg.DescribeLogDirsResponse) answers {
	sizes := answers{}
	for _, dir := range resp.Dirs {
		for _, t := range dir.Topics {
			topic := w.window.Topics[t.Topic]
			if topic == nil {
				w.note(hiddenTopic, t.Topic)
				continue
			}
			for _, log := range t.Partitions {
				// A future log is a copy on its way to another disk.
				if !log.IsFuture {
					sizes[topic.Partitions[log.Partition]] = log.Size
				}
			}
		}
	}
	return sizes
}

var hiddenTopic = Gap{MissingACL: "Describe on Topic", Effect: "their traffic is left out"}
