package proxy

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/wire"
	"github.com/zoneproxy/zoneproxy/routing"
)

// walkLaggingFetch holds the rest of a request to a broker that may be late, with c.mu held.
func (c *conn) walkLaggingFetch(fetch *wire.FetchRequest) {
	if c.lag == nil {
		c.lag = &routing.Lag{}
	}
	var topic routing.LagTopic
	c.fromClient.FetchRequestRest(fetch,
		func(t wire.Topic) { topic = c.lag.Topic(t.Name, t.ID) },
		func(index int32, offset int64) bool { c.lag.Reads(topic, index, offset); return false },
		func(int32) {})
}

func (c *conn) coverLag(p *pending) {
	from, now := c.broker.stream, time.Now()
	var topic routing.LagTopic
	from.FetchResponseHead(p.version)
	from.FetchResponseRest(p.version,
		func(t wire.Topic) {
			c.mu.Lock()
			defer c.mu.Unlock()
			topic = c.lag.Topic(t.Name, t.ID)
		},
		func(p wire.FetchPartition) wire.FetchAnswer {
			c.mu.Lock()
			defer c.mu.Unlock()
			p.Error = c.lag.Judge(topic, p.Index, p.Error, now)
			return p.FetchAnswer
		})
}

// awaitLag comes before a Fetch. After a hidden error, it finds out whether that was true, and paces the client.
func (c *conn) awaitLag() error {
	c.mu.Lock()
	pause, wanted := c.lag.Plan()
	c.mu.Unlock()
	if len(wanted) == 0 || c.lacksListOffsets.Load() {
		time.Sleep(pause)
		return nil
	}
	keys, err := c.byName(slices.Collect(maps.Keys(wanted)))
	if err != nil {
		return err
	}
	req := &kmsg.ListOffsetsRequest{Version: listOffsetsVersion, ReplicaID: -1}
	for name, key := range keys {
		req.Topics = append(req.Topics, offsetsOf(name, wanted[key], atLogStart))
	}
	resp, err := req.RequestWith(c.server.ctx, inTurn{c})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range resp.Topics {
		for _, start := range t.Partitions {
			if start.ErrorCode == 0 {
				c.lag.LearnLogStart(keys[t.Topic], start.Partition, start.Offset)
			}
		}
	}
	return nil
}

// byName asks for the names of topics that are known by their ids, and leaves out any that has none.
func (c *conn) byName(topics []routing.TopicKey) (map[string]routing.TopicKey, error) {
	named := map[string]routing.TopicKey{}
	var unnamed []routing.TopicKey
	for _, key := range topics {
		if key.Name == "" {
			unnamed = append(unnamed, key)
		} else {
			named[key.Name] = key
		}
	}
	if len(unnamed) == 0 {
		return named, nil
	}
	resp, err := c.metadataRequest(unnamed, metadataWithFetch13).RequestWith(c.server.ctx, inTurn{c})
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		if t.Topic != nil {
			named[*t.Topic] = routing.TopicKey{ID: t.TopicID}
		}
	}
	return named, nil
}
