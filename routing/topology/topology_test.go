package topology

import (
	"slices"
	"testing"
	"time"
)

// cluster is brokers 1 to 3 in zones a to c, and a clock.
type cluster struct {
	*View
	now time.Time
}

func newCluster() *cluster {
	c := &cluster{New(false).View(""), time.Unix(1e9, 0)}
	c.list(1, 1, 2, 3)
	return c
}

func (c *cluster) wait(d time.Duration) { c.now = c.now.Add(d) }

func (c *cluster) list(from int32, ids ...int32) bool {
	var listed []Broker
	for _, id := range ids {
		listed = append(listed, Broker{ID: id, Host: "broker", Port: id, Rack: string('a' + id - 1)})
	}
	return c.LearnBrokers(from, listed, c.now)
}

// say has a broker describe topic t, whose partitions are all alike.
func (c *cluster) say(from, leader, epoch int32, isr ...int32) {
	p := Partition{Leader: leader, Epoch: epoch, Replicas: []int32{1, 2, 3}, ISR: isr}
	c.LearnTopic(from, TopicInfo{Name: "t", Partitions: []Partition{p, p}}, c.now)
}

func (c *cluster) live(id int32) bool {
	b, _ := c.Topology().Brokers().ByID(id)
	return b.Live
}

func TestWhoseWordCounts(t *testing.T) {
	c := newCluster()
	watched := c.Watch(TopicKey{Name: "t"})
	step := func(name string, leader int32, isr ...int32) {
		t.Helper()
		if p := watched.info.Load().Partitions[0]; p.Leader != leader || !slices.Equal(p.ISR, isr) {
			t.Fatalf("%s: leader %d, ISR %v; want %d, %v", name, p.Leader, p.ISR, leader, isr)
		}
	}
	c.say(1, 1, 5, 1, 2)
	c.say(3, 3, 4, 1, 2, 3)
	step("a lower epoch loses", 1, 1, 2)
	c.say(2, 1, 5, 1, 2, 3)
	step("a follower does not overrule the leader", 1, 1, 2)
	c.wait(leaderWordLasts)
	c.say(3, 1, 5, 1, 2, 3)
	step("a follower never vouches for itself", 1, 1, 2)
	c.say(2, 1, 5, 1, 2, 3)
	step("another may, once the leader has long been silent", 1, 1, 2, 3)
	c.say(1, 1, 5, 1, 2, 3)
	c.say(2, 1, 5, 1, 3)
	step("a follower may say that it fell behind", 1, 1, 3)
	c.say(2, 3, 6, 3)
	step("a higher epoch wins from anyone", 3, 3)
	c.LearnTopic(1, TopicInfo{Name: "t", ID: [16]byte{1}, Partitions: []Partition{{Leader: 3, Epoch: 6}}}, c.now)
	c.LearnTopic(1, TopicInfo{Name: "t", ID: [16]byte{2}, Partitions: []Partition{{Leader: 2}}}, c.now)
	step("a topic made anew starts from epoch zero", 2)
}

func TestCutOffBrokerCannotListItself(t *testing.T) {
	c := newCluster()
	c.list(1, 1, 3)
	if c.list(2, 1, 2, 3) || c.live(2) {
		t.Fatal("an unlisted broker was believed")
	}
	c.wait(exileSilence)
	if !c.list(2, 2) || !c.live(2) || c.live(1) {
		t.Fatal("the only broker that answers was not believed")
	}
}

func TestCutOffBrokerCannotListItselfUnderAnotherName(t *testing.T) {
	c := newCluster()
	c.list(1, 1, 3)
	if c.list(NoBrokerID, 1, 2, 3) || c.live(2) {
		t.Fatal("an unlisted broker was revived")
	}
	vouched := c.Topology().Vouched(3)
	if c.wait(time.Second); !c.list(NoBrokerID, 1, 3) || c.Topology().Vouched(3) != vouched {
		t.Fatal("a list that revives nobody was not believed, or vouched for what may be its source")
	}
	if !c.list(3, 1, 2, 3) || !c.live(2) {
		t.Fatal("a listed broker was not believed")
	}
}

func TestBrokersChangeOnlyOnNews(t *testing.T) {
	c := newCluster()
	before := c.Topology().Brokers()
	c.wait(time.Second)
	if c.list(2, 3, 2, 1); c.Topology().Brokers() != before {
		t.Error("the same list made a new value")
	}
	if c.list(1) || !c.live(1) {
		t.Error("an empty list was believed")
	}
	c.list(1, 1, 2)
	c.wait(forgetBrokerAfter + time.Second)
	if c.list(1, 1, 2); len(c.Topology().Brokers().All()) != 2 {
		t.Error("a long-dead broker is kept")
	}
}

func TestPartialViewsDoNotUnlistEachOther(t *testing.T) {
	topology := New(true)
	a, b := &cluster{View: topology.View("a")}, &cluster{View: topology.View("b")}
	a.list(1, 1)
	b.list(2, 2)
	if !a.live(1) || !a.live(2) || a.Lists(2) {
		t.Errorf("brokers: %+v", topology.Brokers().All())
	}
}
