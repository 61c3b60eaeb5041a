package proxy_test

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The brokers of a logged cluster that matter. The first leads every partition, and the others are in az2.
const leader, near, alsoNear = 0, 1, 4

// replicasOf gives each partition's replicas. Partition 2 has none in az2.
var replicasOf = [][]int32{{leader, near}, {leader, alsoNear}, {leader, 2}, {leader, near}}

// logged is five scripted brokers that keep logs. A long poll ends at a write or at expire, and never by itself.
type logged struct {
	*scripted

	state    sync.Mutex
	changed  *sync.Cond
	ends     [4]int64
	replicas [][]int32
	// padding lengthens each batch, lag is what followers lack of each log, and outOfSync is a broker in no ISR.
	padding   int
	lag       int64
	outOfSync int32
	// edit may change the answers of a broker.
	edit func(c *call, resp *kmsg.FetchResponse) (send bool)
	// sessions is nil while the brokers give none.
	sessions logSessions
	expired  int
	polling  int
}

func newLogged(t *testing.T, options scriptedOptions) *logged {
	if options.ids == nil {
		options.ids = []int32{0, 1, 2, 3, 4}
	}
	l := &logged{scripted: newScripted(t, options), outOfSync: -1, replicas: replicasOf}
	l.changed = sync.NewCond(&l.state)
	t.Cleanup(func() { l.change(func() { l.expired = -1 }) })
	l.on(l.handle)
	return l
}

// routedSetup starts a logged cluster with a backlog of so many records in each partition, and a proxy in az2.
func routedSetup(t *testing.T, backlog int64, options ...option) (*logged, *fixture) {
	l := newLogged(t, scriptedOptions{})
	l.write(backlog, 0, 1, 2, 3)
	return l, l.front(append([]option{inZone("az2")}, options...)...).warm()
}

func (l *logged) change(change func()) {
	l.state.Lock()
	defer l.state.Unlock()
	change()
	l.changed.Broadcast()
}

func (l *logged) write(records int64, partitions ...int32) {
	l.change(func() {
		for _, p := range partitions {
			l.ends[p] += records
		}
	})
}

func (l *logged) expire() { l.change(func() { l.expired++ }) }

func (l *logged) awaitPolls(n int) {
	l.t.Helper()
	eventually(l.t, fmt.Sprintf("%d polls are held", n), func() bool {
		l.state.Lock()
		defer l.state.Unlock()
		return l.polling == n
	})
}

// spoil has one broker's answers edited.
func (l *logged) spoil(node int32, edit func(*call, *kmsg.FetchResponse) (send bool)) {
	l.change(func() {
		l.edit = func(c *call, resp *kmsg.FetchResponse) bool { return c.node != node || edit(c, resp) }
	})
}

// batch is what a broker gives for an offset.
func batch(node, partition int32, offset int64) string {
	return fmt.Sprintf("p%d@%d from %d", partition, offset, node)
}

func (l *logged) handle(c *call) bool {
	if l.options.sasl && !c.loggedIn {
		return false
	}
	var resp kmsg.Response
	switch req := c.req.(type) {
	case *kmsg.MetadataRequest:
		resp = l.describe(req)
	case *kmsg.DescribeTopicPartitionsRequest:
		resp = l.describeOne(req)
	case *kmsg.ListOffsetsRequest:
		resp = l.listEnds(req)
	case *kmsg.FetchRequest:
		answer, edit := l.poll(c.node, req)
		if resp = answer; edit != nil && !edit(c, answer) {
			return true
		}
	default:
		return false
	}
	c.reply(resp)
	return true
}

func (l *logged) describe(req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := l.metadata(req)
	l.state.Lock()
	defer l.state.Unlock()
	for i := range resp.Topics {
		resp.Topics[i].Partitions = nil
		for p, replicas := range l.replicas {
			inSync := slices.DeleteFunc(slices.Clone(replicas), func(id int32) bool { return id == l.outOfSync })
			resp.Topics[i].Partitions = append(resp.Topics[i].Partitions, kmsg.MetadataResponseTopicPartition{Partition: int32(p), Replicas: replicas, ISR: inSync})
		}
	}
	return resp
}

func (l *logged) describeOne(req *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
	p := l.describe(&kmsg.MetadataRequest{}).Topics[0].Partitions[req.Cursor.Partition]
	return &kmsg.DescribeTopicPartitionsResponse{Topics: []kmsg.DescribeTopicPartitionsResponseTopic{{
		Topic: new(topicName), Partitions: []kmsg.DescribeTopicPartitionsResponseTopicPartition{{Partition: p.Partition, LeaderID: p.Leader, ISR: p.ISR}},
	}}}
}

func (l *logged) listEnds(req *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	l.state.Lock()
	defer l.state.Unlock()
	if len(req.Topics) == 0 {
		return &kmsg.ListOffsetsResponse{}
	}
	topic := kmsg.ListOffsetsResponseTopic{Topic: topicName}
	for _, p := range req.Topics[0].Partitions {
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: l.ends[p.Partition]})
	}
	return &kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{topic}}
}

func (l *logged) poll(node int32, req *kmsg.FetchRequest) (*kmsg.FetchResponse, func(*call, *kmsg.FetchResponse) bool) {
	l.state.Lock()
	defer l.state.Unlock()
	req, session, errorCode := l.sessions.expand(req)
	if errorCode != 0 {
		return &kmsg.FetchResponse{ErrorCode: errorCode}, l.edit
	}
	for began := l.expired; ; {
		resp, hasNews := l.read(node, req)
		if hasNews || req.MaxWaitMillis == 0 || l.expired != began || l.expired < 0 {
			return session.thin(resp), l.edit
		}
		l.polling++
		l.changed.Wait()
		l.polling--
	}
}

func (l *logged) read(node int32, req *kmsg.FetchRequest) (resp *kmsg.FetchResponse, hasNews bool) {
	resp = &kmsg.FetchResponse{}
	if req.SessionEpoch > math.MaxInt16 {
		resp.ErrorCode = kerr.InvalidFetchSessionEpoch.Code
		return resp, true
	}
	for _, asked := range req.Topics {
		topic := kmsg.FetchResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		for _, read := range asked.Partitions {
			p, end := kmsg.NewFetchResponseTopicPartition(), l.ends[read.Partition]
			if p.Partition, p.HighWatermark = read.Partition, end; node != leader {
				p.HighWatermark -= l.lag
			}
			switch p.LastStableOffset = p.HighWatermark; {
			case read.CurrentLeaderEpoch == math.MaxInt32:
				p.ErrorCode, p.HighWatermark, p.LastStableOffset = kerr.UnknownLeaderEpoch.Code, -1, -1
			case read.FetchOffset > end:
				p.ErrorCode, p.HighWatermark, p.LastStableOffset = kerr.OffsetOutOfRange.Code, -1, -1
			case read.FetchOffset < p.HighWatermark:
				p.RecordBatches = append([]byte(batch(node, read.Partition, read.FetchOffset)), make([]byte, l.padding)...)
			}
			hasNews = hasNews || p.ErrorCode != 0 || p.RecordBatches != nil
			topic.Partitions = append(topic.Partitions, p)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp, hasNews
}

// fetchesAt lists the fetches that a broker has had.
func (l *logged) fetchesAt(node int32) []*call {
	return l.matching(func(c *call) bool { return c.key == kmsg.Fetch && c.node == node })
}
