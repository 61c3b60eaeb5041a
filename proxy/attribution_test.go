package proxy_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func countingByName(cfg *proxy.Config) {
	cfg.CountBy = []proxy.Dimension{proxy.ByTopic, proxy.ByGroup, proxy.ByUser}
}

// countedUnder gives a name's savings, once c's last response has been counted.
func (f *fixture) countedUnder(c *client, d proxy.Dimension, name string) proxy.Savings {
	c.ask(apiVersions())
	return f.Snapshot().By[d][name].Savings
}

func TestReadsAreCountedByTopicAndGroup(t *testing.T) {
	t.Parallel()
	const size = 300_000
	for _, version := range []int16{4, 12, 17} {
		l, f := routedSetup(t, 2, countingByName)
		l.change(func() { l.padding = size })
		f.broker(2).ask(&kmsg.HeartbeatRequest{Version: version / 4, Group: "billing"})
		r := f.broker(leader).reading(version, 0)
		r.wantFrom("routed", near)
		r.partitions = []int32{2}
		r.wantFrom("with no local replica", leader)
		for d, name := range map[proxy.Dimension]string{proxy.ByTopic: topicName, proxy.ByGroup: "billing", proxy.ByUser: stats.NoName} {
			counted := f.countedUnder(r.client, d, name)
			equal(t, d.String()+": batches saved and remaining", [2]uint64{counted.Avoided / size, counted.Remaining[routing.NoReplica] / size}, [2]uint64{1, 1})
		}
		equal(t, "way", f.Clients(0)[0].Way, stats.Routed)
	}
}

func TestTwoGroupsUnderOneClientIDAreNotGuessed(t *testing.T) {
	t.Parallel()
	_, f := routedSetup(t, 1, countingByName)
	for _, group := range []string{"one", "another"} {
		f.broker(2).ask(&kmsg.HeartbeatRequest{Version: 4, Group: group})
	}
	r := f.broker(leader).reading(12, 0)
	r.wantFrom("routed", near)
	equal(t, "is under other", f.countedUnder(r.client, proxy.ByGroup, stats.OtherName).Avoided > 0, true)
}

func TestWritesAreCountedByTopicAndArriveWhole(t *testing.T) {
	t.Parallel()
	const size = 300_000
	for _, version := range []int16{3, 9, 13} {
		for _, acks := range []int16{0, -1} {
			brokers, f := setup(t, inZone("az2"), countingByName)
			c, req := f.broker(0), produce(acks, noise(1, size))
			req.Version, req.Topics[0].TopicID = version, fetch(13).Topics[0].TopicID
			if sent := c.send(req)[0]; acks != 0 {
				c.receive(sent)
			}
			equal(t, "batches", f.countedUnder(c, proxy.ByTopic, topicName).Remaining[routing.LeaderWrite]/size, 1)
			got := brokers.matching(func(c *call) bool { return c.key == kmsg.Produce })[0].req.(*kmsg.ProduceRequest)
			equal(t, "records", string(got.Topics[0].Partitions[0].Records), string(noise(1, size)))
		}
	}
}

func TestLoginNamesTheUserForOverrides(t *testing.T) {
	t.Parallel()
	claims := base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"team,a"}`))
	for _, test := range []struct {
		mechanism, token string
		matches          bool
	}{
		{"PLAIN", "\x00team,a\x00secret", true},
		{"PLAIN", "team,a\x00other\x00secret", false},
		{"SCRAM-SHA-512", "n,,n=team=2Ca,r=nonce", true},
		{"OAUTHBEARER", "n,,\x01auth=Bearer e30." + claims + ".\x01\x01", true},
		{"OAUTHBEARER", "n,,\x01auth=Bearer opaque\x01\x01", false},
	} {
		brokers, f := setup(t, inZone("az2"), countingByName, overridden(routing.Override{User: routing.NewPatterns("team*"), Zone: "az3"}))
		brokers.on(func(c *call) bool {
			isLogin := c.key == kmsg.SASLHandshake || c.key == kmsg.SASLAuthenticate
			if isLogin {
				c.reply(c.req.ResponseKind())
			}
			return isLogin
		})
		c := f.broker(0)
		c.ask(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: test.mechanism})
		c.ask(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte(test.token)})
		equal(t, test.token+": counted before it is served", len(f.countedUnder(c, proxy.ByUser, "team,a").Remaining), 0)
		c.ask(produce(-1, noise(1, 100)))
		equal(t, test.token+": counted", len(f.countedUnder(c, proxy.ByUser, "team,a").Remaining) > 0, test.matches)
		equal(t, test.token+": overridden", f.Clients(0)[0].Zone == "az3", test.matches)
	}
}

func TestLongClientIDIsCutBetweenCharacters(t *testing.T) {
	t.Parallel()
	_, f := setup(t)
	c := f.broker(0)
	c.id = strings.Repeat("語", 100)
	c.ask(apiVersions())
	equal(t, "client.id", f.Clients(0)[0].ID, strings.Repeat("語", 85))
}

func TestRightRackIsASavingOnlyWhereBrokersIgnoreIt(t *testing.T) {
	t.Parallel()
	for _, hasSelector := range []bool{true, false} {
		l, f := routedSetup(t, 1)
		l.spoil(leader, func(_ *call, resp *kmsg.FetchResponse) bool {
			if hasSelector {
				resp.Topics[0].Partitions[0].PreferredReadReplica = near
			}
			return true
		})
		r := f.broker(leader).reading(12, 0)
		req := r.request()
		req.Rack = "az2"
		equalLists(t, "batches", r.sound(r.send(req)[0]), batch(near, 0, 0))
		equal(t, "is a saving", f.Snapshot().Savings.Avoided > 0, !hasSelector)
		r.Close()
		f.awaitConnections(0)
		f.skip(time.Minute)
		equal(t, "clients listed for a minute, and for two", [2]int{len(f.Clients(time.Second)), min(len(f.Clients(2*time.Minute)), 1)}, [2]int{0, 1})
	}
}

func TestSelectorIsCheckedForAClientThatIsHintedAtOnce(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 1)
	f.consumer(near).reading(12, 0).poll()
	r := f.consumer(leader).reading(12, 0)
	req := r.request()
	req.Rack = "az2"
	r.sound(r.send(req)[0])
	equal(t, "hint", r.last[0].PreferredReadReplica, near)
	equal(t, "offset of the check", l.fetchesAt(leader)[0].req.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset, 1)
}

func TestEmptyPartitionIsNoProofThatBrokersIgnoreRacks(t *testing.T) {
	t.Parallel()
	l, f := routedSetup(t, 0)
	r := f.consumer(leader).reading(12, 0)
	poll := func() {
		req := r.request()
		req.Rack, req.MaxWaitMillis = "az2", 0
		r.sound(r.send(req)[0])
	}
	trials := func() (n int) {
		for _, c := range l.fetchesAt(leader) {
			if c.req.(*kmsg.FetchRequest).MaxBytes == 1 {
				n++
			}
		}
		return n
	}
	poll()
	equal(t, "trials while it is empty", trials(), 0)
	l.write(1, 0)
	for range 4 {
		poll()
	}
	equal(t, "trials once it has records", trials(), 1)
}
