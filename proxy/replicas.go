package proxy

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A backend shows each zone other replicas. A group member with a client.rack rejoins when its
// replicas' racks change, and Java may then leave out of its last commit the partitions whose
// leader changed too. So a tagged client is shown its zone's leaders, and the replicas that it
// would see directly, which no change of zone or mode moves.

// mayWatchReplicas is true until the client has shown that it has no rack.
func (c *client) mayWatchReplicas() bool { return c.does(namesRack) || !c.does(produces|fetches) }

// askDirectReplicas puts a copy of a Metadata request, without the proxy's tag, ahead of it.
func (c *conn) askDirectReplicas(r *request) {
	tags := r.who.tags
	if tags == nil || tags.Redundant || tags.backend.AnyBroker || !r.who.client.mayWatchReplicas() {
		return
	}
	req := kmsg.NewPtrMetadataRequest()
	if !c.decodeRequest(r, req) || req.Topics != nil && len(req.Topics) == 0 && r.Version > 0 {
		return
	}
	c.server.totals.events[EventRefresh].Add(1)
	c.injectAs(tags.DirectID, req, aboutReplicas)
}

func (c *conn) absorbDirectReplicas(p *pending) error {
	resp, _, err := decode[*kmsg.MetadataResponse](c, p)
	if err != nil {
		return err
	}
	c.broker.stream.Drop()
	c.directTopics = resp.Topics
	return nil
}

// keepReplicas gives each partition the replicas that it has in direct.
func keepReplicas(shown, direct []kmsg.MetadataResponseTopic) {
	type partition struct {
		topic string
		index int32
	}
	found := map[partition]*kmsg.MetadataResponseTopicPartition{}
	for _, t := range direct {
		for i, p := range t.Partitions {
			found[partition{orEmpty(t.Topic), p.Partition}] = &t.Partitions[i]
		}
	}
	for _, t := range shown {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if d := found[partition{orEmpty(t.Topic), p.Partition}]; d != nil {
				p.Replicas, p.ISR, p.OfflineReplicas = d.Replicas, d.ISR, d.OfflineReplicas
			}
		}
	}
}
