// Package consumer decides, for each partition of a Fetch, whether to leave, hint, return or route
// the client. It opens no sockets and reads no clock: callers pass the time in.
package consumer

import (
	"slices"
	"time"

	"github.com/zoneproxy/zoneproxy/routing"
	"github.com/zoneproxy/zoneproxy/routing/library"
	"github.com/zoneproxy/zoneproxy/routing/topology"
)

// These bound one connection's state. What is past them is not steered.
const (
	maxTopicsPerConsumer     = 20_000
	maxPartitionsPerConsumer = 200_000
	maxTopicNameBytes        = 249
)

// Situation is what steering must know of one connection.
type Situation struct {
	View    *topology.View
	Brokers *topology.Brokers
	// Broker is the one that the client believes it has reached.
	Broker topology.Broker
	// StandIn is set if another broker answers in Broker's place.
	StandIn bool
	// MadeUpRacks is set if the racks of Brokers do not tell which zones have one.
	MadeUpRacks bool
	routing.Resolution
	// Rack is the client's own client.rack, with aliases applied. With RackAliased, it is not a name that brokers know.
	Rack        string
	RackAliased bool
	// Shown reports whether the client has seen a broker in Metadata.
	Shown    func(b topology.Broker, now time.Time) bool
	Activity *Activity
	// Exempt, unless nil, names topics that have no followers to steer to.
	Exempt func(topic string) bool
	// Kept, unless nil, names topics that the operator keeps on their leaders.
	Kept func(topic string) bool
	// SteerAbove is the rate in bytes a second up to which a connection is left at its leader.
	SteerAbove int
}

// Crossing gives Local for a same-zone connection. For any other it gives the
// reason that applies to all of the client's bytes, or else otherwise.
func (s *Situation) Crossing(otherwise routing.Reason) routing.Reason {
	switch {
	case s.Zone == "":
		return routing.NoZone
	case s.Broker.Rack == s.Zone && !s.StandIn:
		return routing.Local
	case !s.MadeUpRacks && !slices.Contains(s.Brokers.LiveRacks(), s.Zone):
		return routing.NoBroker
	}
	return otherwise
}

// localUnaided reports whether the brokers may send the client to its zone with no proxy, so that its reads are no saving.
func (s *Situation) localUnaided() bool {
	return s.Rack == s.Zone && !s.RackAliased && !s.View.Topology().IgnoresRacks()
}

// MayHint reports whether a client with this library may be sent to a follower.
func MayHint(r routing.Resolution, traits library.Traits) bool {
	return traits.Has(library.FollowsHints) && r.Via != routing.ViaRoute || r.Via == routing.ViaHint
}

// Consumer steers the fetches of one connection. It is not safe for concurrent use.
//
// A request is given to Begin, Topic, Reads, Forgets and Plan, in that order, and then to
// the Router if there is one. A response is given to Topic and Steer.
type Consumer struct {
	situation Situation
	request   Request
	rate      rate
	refresher Refresher
	ends      Ends
	steady    steadiness
	// flow is what this broker gives as a follower.
	flow flow
	// router is nil until the client may be routed.
	router *Router
	// movable is set while the client would save by reading this broker's partitions elsewhere, and has a way to.
	movable bool
	// quiet is set if it was movable at the last request, and read too little.
	quiet bool
	// managed is set for good once the client may be hinted. Until then it cannot
	// be on a follower by the proxy's doing, and its fetches are only counted.
	managed bool

	topics     map[topology.TopicKey]*FetchedTopic
	partitions int
	// session counts the full fetches, each of which starts the set of partitions anew.
	session uint32
	// started is the time of the first request.
	started time.Time
	// bounced is set for good once a hint has failed on this connection.
	bounced   bool
	following bool
	// misplaced is set while this broker is the wrong one to follow from, however healthy.
	misplaced bool
	// overQuota is set if it is also throttled. Records for a partition that has just come would lengthen that.
	overQuota bool
	// delivered is set if the last response had records.
	delivered bool
	// hurried is set while a return waits for a response to carry it.
	hurried bool
	// resync is set while the broker's session holds a partition that is withheld for nothing.
	resync bool
	// masked is set if the last response hid an error, and maskedBefore if the one before did.
	masked, maskedBefore bool
	// sentRack is the rack that the broker saw in the last request.
	sentRack string
	// fetched is the time of the last request, and planned of the last review.
	fetched, planned time.Time
	// waited is how long the broker could hold the last request.
	waited time.Duration
}

// FetchedTopic is one topic as one connection reads it.
type FetchedTopic struct {
	key        topology.TopicKey
	shared     *topology.Topic
	partitions map[int32]*fetchedPartition
	// tracked is the partition that was last looked up.
	tracked *fetchedPartition
	used    time.Time
	// asked is the time of the last refresh, and answered that of the last one answered.
	asked, answered time.Time
	// doubted is when an error last put the topic's leaders in doubt.
	doubted time.Time
	wanted  want
	// undescribed and away say whether, at the last review, any partition that is read was unknown, or on a follower.
	undescribed, away bool
	// kept is what Situation.Kept says of keptName.
	kept     bool
	keptName string
	// number is its place among the topics of a routed response, while numbered is the Router's.
	number   int
	numbered uint32
}

type fetchedPartition struct {
	// next is the one that was last looked up after this. Fetches keep their order, so it spares the map.
	next  *fetchedPartition
	topic *FetchedTopic
	index int32
	// session is the Consumer's while the partition is in it, and offset is the last one asked for.
	session uint32
	offset  int64
	// named is when a request last named it.
	named time.Time
	// reading is set while the client was not told to go elsewhere.
	reading bool
	// withheld is set if the broker was asked to refuse the partition, so that a move comes with no records.
	withheld bool
	erred    bool

	steady  steadyState
	hint    hintState
	returns returnState
	end     endState
	route   routeState
}

// Update sets the situation, and must come before any other call.
func (c *Consumer) Update(s Situation) {
	c.refresher.c, c.ends.c, c.steady.c = c, c, c
	if s.View != c.situation.View {
		c.Close()
		c.started = time.Time{}
	}
	for _, t := range c.topics {
		t.kept, t.keptName = false, ""
		if s.Resolution != c.situation.Resolution {
			for _, state := range t.partitions {
				state.returns = returnState{}
			}
		}
	}
	c.situation, c.planned = s, time.Time{}
	c.steady.epoch++
	c.router.reconsider()
}

// Close lets the topology forget the connection's topics.
func (c *Consumer) Close() {
	for key := range c.topics {
		c.forget(key)
	}
	c.refresher.reading = nil
}

func (c *Consumer) forget(key topology.TopicKey) {
	c.partitions -= len(c.topics[key].partitions)
	delete(c.topics, key)
	c.situation.View.Unwatch(key)
}

// Topic notes that a request or a response names a topic. It gives nil past the limits.
func (c *Consumer) Topic(name []byte, id [16]byte, now time.Time) *FetchedTopic {
	t := c.topics[topology.TopicKey{Name: string(name), ID: id}]
	if t == nil {
		if t = c.addTopic(name, id); t == nil {
			return nil
		}
	}
	t.used = now
	return t
}

func (c *Consumer) addTopic(name []byte, id [16]byte) *FetchedTopic {
	key := topology.TopicKey{Name: string(name), ID: id}
	if len(c.topics) == maxTopicsPerConsumer || len(name) > maxTopicNameBytes || key == (topology.TopicKey{}) {
		return nil
	}
	shared := c.situation.View.Watch(key)
	if shared == nil {
		return nil
	}
	if c.topics == nil {
		c.topics = map[topology.TopicKey]*FetchedTopic{}
	}
	c.topics[key] = &FetchedTopic{key: key, shared: shared, partitions: map[int32]*fetchedPartition{}}
	c.planned = time.Time{}
	return c.topics[key]
}

// track gives a partition's state, which it adds if there is room.
func (c *Consumer) track(t *FetchedTopic, index int32) *fetchedPartition {
	if t == nil {
		return nil
	}
	last := t.tracked
	if last != nil && last.next != nil && last.next.index == index {
		t.tracked = last.next
		return last.next
	}
	state := t.partitions[index]
	if state == nil && c.partitions < maxPartitionsPerConsumer {
		state = &fetchedPartition{topic: t, index: index}
		t.partitions[index] = state
		c.partitions++
	}
	if last != nil {
		last.next = state
	}
	t.tracked = state
	return state
}

// described gives nil until Metadata has described the partition.
func (state *fetchedPartition) described() *topology.Partition {
	info := state.topic.shared.Info()
	if info == nil || state.index < 0 || int(state.index) >= len(info.Partitions) {
		return nil
	}
	return &info.Partitions[state.index]
}

// keptBy matches a topic's name once.
func (t *FetchedTopic) keptBy(s *Situation) bool {
	if s.Kept == nil {
		return false
	}
	if info := t.shared.Info(); info != nil && info.Name != t.keptName {
		t.kept, t.keptName = s.Kept(info.Name), info.Name
	}
	return t.kept
}

func (t *FetchedTopic) exemptIn(s *Situation) bool {
	info := t.shared.Info()
	return s.Exempt != nil && info != nil && s.Exempt(info.Name)
}

func (c *Consumer) mayHint() bool {
	return c.request.TakesHints && MayHint(c.situation.Resolution, c.request.Library)
}

// steering reports whether the client is to be hinted into its zone.
func (c *Consumer) steering() bool {
	return c.situation.Mode == routing.Steer && c.situation.Zone != "" && c.mayHint()
}

// knows reports whether it is safe to name b: some libraries are stranded by a
// broker that their Metadata lacks.
func (c *Consumer) knows(b topology.Broker, now time.Time) bool {
	return c.request.Library.Has(library.LooksUpBrokers) || c.situation.Shown(b, now)
}

// Following reports whether the connection reads any partition from a follower.
func (c *Consumer) Following() bool { return c.following }
