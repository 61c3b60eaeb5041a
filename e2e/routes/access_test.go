package routes

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

// A guarded cluster has ACLs, and a busy topic that is led from outside the zone.
type guarded struct {
	*harness.Cluster
	proxy *harness.Proxy
	topic string
}

// A user is a routed consumer, and what it has been given.
type user struct {
	meter   *harness.Meter
	records atomic.Int64
	denied  atomic.Bool
}

func TestAccessWithOneBrokerInTheZone(t *testing.T) {
	testAccess(t, []int32{1, 2, 3}, []int32{2, 1, 3})
}

func TestAccessWithTwoBrokersInTheZone(t *testing.T) {
	testAccess(t, []int32{1, 2, 3, 4}, []int32{2, 1, 3}, []int32{2, 4, 3})
}

func testAccess(t *testing.T, ids []int32, replicas ...[]int32) {
	options := zonenet.WithSASL(harness.ClusterOptions{NodeIDs: ids}, "SASL_PLAINTEXT", saslPort, time.Hour)
	options.Properties = options.Properties.With(harness.Properties{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":           "User:ANONYMOUS",
		fmt.Sprintf("listener.name.sasl%d.plain.sasl.jaas.config", saslPort): `org.apache.kafka.common.security.plain.PlainLoginModule required user_reader="one" user_lister="two" user_limited="three";`,
	})
	g := guarded{Cluster: harness.StartCluster(t, options)}
	g.proxy, g.topic = startSASLProxy(t, g.Cluster), g.CreateTopic(t, replicas...)
	g.FeedWith(t, g.topic, harness.FeedOptions{Partitions: partitionsUpTo(len(replicas))})
	t.Run("ACLs", g.testACLs)
	t.Run("a token expires", g.testToken)
	t.Run("a user's quota", func(t *testing.T) { g.testQuota(t, replicas) })
}

func (g guarded) acl(name string, operation kadm.ACLOperation) *kadm.ACLBuilder {
	return kadm.NewACLs().Topics(g.topic).ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:" + name).AllowHosts("*").Operations(operation)
}

func (g guarded) allow(t *testing.T, name string, operation kadm.ACLOperation) {
	_, err := g.Admin.CreateACLs(t.Context(), g.acl(name, operation))
	harness.Must(t, "creating an ACL", err)
}

// consume fetches at a version that has no hints.
func (g guarded) consume(t *testing.T, client harness.Client, login sasl.Mechanism, options ...kgo.Opt) *user {
	u := &user{meter: g.Meter(client.ID)}
	consumer := client.Connect(t, append(options, kgo.SASL(login), kgo.MaxVersions(kversion.V2_2_0()), kgo.ConsumeTopics(g.topic), kgo.MetadataMinAge(250*time.Millisecond))...)
	go func() {
		for t.Context().Err() == nil {
			fetches := consumer.PollFetches(t.Context())
			u.records.Add(int64(fetches.NumRecords()))
			if errors.Is(fetches.Err(), kerr.TopicAuthorizationFailed) {
				u.denied.Store(true)
			}
		}
	}()
	return u
}

func (u *user) awaitDenial(t *testing.T) {
	t.Helper()
	harness.Eventually(t, harness.Patience, "the broker's refusal", func() error {
		if !u.denied.Swap(false) {
			return errors.New("it has not come")
		}
		return nil
	})
}

// requireNothingMore allows a moment for what was on its way.
func (u *user) requireNothingMore(t *testing.T) {
	t.Helper()
	time.Sleep(2 * time.Second)
	before := u.records.Load()
	if time.Sleep(3 * time.Second); u.records.Load() != before {
		t.Errorf("it has read %d more records", u.records.Load()-before)
	}
}

// testACLs has two users with one address and one client.id.
func (g guarded) testACLs(t *testing.T) {
	g.allow(t, "reader", kadm.OpRead)
	g.allow(t, "lister", kadm.OpDescribe)
	client := harness.NewClient(g.proxy.Bootstrap(), zone, g.topic)
	reader := g.consume(t, client, plain.Auth{User: "reader", Pass: "one"}.AsMechanism())
	reader.meter.RequireLocalReads(t, zone, 2*time.Second)
	lister := g.consume(t, client, plain.Auth{User: "lister", Pass: "two"}.AsMechanism())
	lister.awaitDenial(t)
	if lister.requireNothingMore(t); lister.records.Load() > 0 {
		t.Errorf("a user who may not read has %d records", lister.records.Load())
	}

	reader.denied.Store(false)
	_, err := g.Admin.DeleteACLs(t.Context(), g.acl("reader", kadm.OpRead))
	harness.Must(t, "revoking an ACL", err)
	reader.awaitDenial(t)
	reader.requireNothingMore(t)
}

func (g guarded) testToken(t *testing.T) {
	const life = 8 * time.Second
	g.allow(t, "bearer", kadm.OpRead)
	var lastExpiry atomic.Int64
	var withdrawn atomic.Bool
	login := oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		if !withdrawn.Load() {
			lastExpiry.Store(time.Now().Add(life).Unix())
		}
		encode := func(json string) string { return base64.RawURLEncoding.EncodeToString([]byte(json)) }
		return oauth.Auth{Token: encode(`{"alg":"none"}`) + "." + encode(fmt.Sprintf(`{"sub":"bearer","exp":%d}`, lastExpiry.Load())) + "."}, nil
	})
	bearer := g.consume(t, harness.NewClient(g.proxy.Bootstrap(), zone, g.topic), login)
	bearer.meter.RequireLocalReads(t, zone, 3*life)
	withdrawn.Store(true)
	time.Sleep(time.Until(time.Unix(lastExpiry.Load(), 0)))
	bearer.requireNothingMore(t)
}

// testQuota has a backlog that no broker may send much faster than the user's quota.
func (g guarded) testQuota(t *testing.T, replicas [][]int32) {
	const (
		bytesPerSecond, fetchBytes = 100_000, 100_000
		backlogRecords             = 30_000
		// A broker lets the quota of its eleven windows through at once.
		watched, burst = 10 * time.Second, 11 * time.Second
	)
	g.topic = g.CreateTopic(t, replicas...)
	g.FeedWith(t, g.topic, harness.FeedOptions{Partitions: partitionsUpTo(len(replicas)), Limit: backlogRecords, BatchSize: 50, Interval: time.Millisecond}).Wait(t)
	altered, err := g.Admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("limited")}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: bytesPerSecond}},
	}})
	harness.Must(t, "setting a quota", err)
	harness.Must(t, "setting a quota", altered[0].Err)
	g.allow(t, "limited", kadm.OpRead)
	limited := g.consume(t, harness.NewClient(g.proxy.Bootstrap(), zone, g.topic), plain.Auth{User: "limited", Pass: "three"}.AsMechanism(), kgo.FetchMaxBytes(fetchBytes))
	time.Sleep(watched)

	reads, allowed := limited.meter.Reads(), map[harness.Zone]int64{}
	for _, b := range g.Brokers {
		allowed[b.Zone] += int64((watched+burst).Seconds())*bytesPerSecond + fetchBytes
	}
	t.Logf("brokers sent %v, and may send %v", reads, allowed)
	for z, sent := range reads {
		if sent > allowed[z] {
			t.Errorf("%s sent more than the quota allows", z)
		}
	}
	if reads[zone] < fetchBytes || reads[harness.ZoneB] < fetchBytes {
		t.Error("want it routed at first, and then served by its leader")
	}
}
