package producers

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const (
	partitions = 6
	// keyedWithin is the longest that hiding may delay a keyed record.
	keyedWithin = 6 * time.Second
	// settlesWithin allows for one unlucky start, after which Java waits for its next refresh.
	settlesWithin = 7 * time.Minute
)

// A scene is a keyless topic and a proxy of its own.
type scene struct {
	*harness.Cluster
	proxy *harness.Proxy
	topic string
}

func newScene(t *testing.T, cluster *harness.Cluster, flags ...string) scene {
	topic := servedTopic(t, cluster)
	return scene{cluster, cluster.StartProxy(t, append(flags, "--keyless-topics", topic)...), topic}
}

func (s scene) client() harness.Client {
	return harness.NewClient(s.proxy.Bootstrap(), harness.ZoneA, s.topic)
}

func (s scene) write(t *testing.T, driver harness.Producer, client harness.Client) *writer {
	return startWriter(t, s.Cluster, driver, client, steadyFeed)
}

func (s scene) readDirectly(t *testing.T) *harness.Reader {
	return harness.Consume(t, harness.FranzGo{}, harness.NewClient(s.Bootstrap(), harness.ZoneB, s.topic))
}

func requireKeyedLand(t *testing.T, w *writer, when string) {
	t.Helper()
	took := w.sendKeyed(t, partitions)
	t.Logf("%s, %s: keyed records took %.1f s", w, when, took.Seconds())
	if took > keyedWithin {
		t.Errorf("want at most %s", keyedWithin)
	}
}

func requireUnsteered(t *testing.T, w *writer) {
	t.Helper()
	writes := w.writesOver(t, 15*time.Second)
	t.Logf("%s: %.0f%% local", w, 100*writes.Share(w.zone))
	if writes[harness.ZoneB] == 0 || writes[harness.ZoneC] == 0 {
		t.Errorf("wrote %v, want every zone used", writes)
	}
}

// franzGo names its version as in any program. A test binary does not record it.
func franzGo(t *testing.T, options ...kgo.Opt) harness.FranzGo {
	version := harness.Command{Name: "go-list", Args: []string{"go", "list", "-m", "-f", "{{.Version}}", "github.com/twmb/franz-go"}}.Output(t)
	return harness.FranzGo{Options: append(options, kgo.SoftwareNameAndVersion("kgo", strings.TrimSpace(version)))}
}

// refreshingFranzGo is steered from its next Metadata refresh, which by default would take five minutes.
func refreshingFranzGo(t *testing.T) harness.FranzGo {
	return franzGo(t, kgo.MetadataMaxAge(8*time.Second))
}

func steered(t *testing.T) []harness.Producer {
	return []harness.Producer{harness.Java{}, refreshingFranzGo(t)}
}

func TestKeyless(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	for _, driver := range append(steered(t), harness.Java{Version: "2.8.2"}, harness.Java{Version: "3.9.1"}) {
		parallel(t, "local/"+driver.String(), func(t *testing.T) {
			s := newScene(t, cluster)
			w := s.write(t, driver, s.client())
			w.requireLocal(t, "from the start", settlesWithin)
			requireKeyedLand(t, w, "while hidden")
			w.requireLocal(t, "after keyed records", settlesWithin)
			for range 3 {
				s.RotateLeaders(t, s.topic)
				requireKeyedLand(t, w, "as leaders move")
			}
			w.requireLocal(t, "after leaders moved", settlesWithin)
			w.verify(t, s.readDirectly(t), partitions)
		})
	}
}

func TestKeylessWithOtherSettings(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	transactional := func(c *harness.Client) { c.TransactionalID = c.ID }
	refreshing := func(c *harness.Client) { c.MetadataMaxAge = 8 * time.Second }
	for name, test := range map[string]struct {
		driver    harness.Producer
		configure func(*harness.Client)
		batchSize int
	}{
		"java at 1 MB per second":  {harness.Java{}, func(*harness.Client) {}, 100},
		"java refreshing often":    {harness.Java{}, refreshing, 10},
		"java with acks=0":         {harness.Java{}, func(c *harness.Client) { c.Properties = blindJava() }, 10},
		"java in transactions":     {harness.Java{}, transactional, 10},
		"franz-go in transactions": {refreshingFranzGo(t), transactional, 10},
		"franz-go, not idempotent": {franzGo(t, kgo.DisableIdempotentWrite()), refreshing, 10},
	} {
		parallel(t, name, func(t *testing.T) {
			s := newScene(t, cluster)
			client := s.client()
			test.configure(&client)
			w := startWriter(t, cluster, test.driver, client, harness.FeedOptions{Interval: steadyFeed.Interval, BatchSize: test.batchSize})
			w.requireLocal(t, name, settlesWithin)
			requireKeyedLand(t, w, name)
			w.verify(t, s.readDirectly(t), partitions)
		})
	}
}

func TestKeylessAcrossRollingRestart(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{SeparateController: true})
	s := newScene(t, cluster)
	var writers []*writer
	for _, driver := range steered(t) {
		writers = append(writers, s.write(t, driver, s.client()))
	}
	for _, w := range writers {
		w.awaitLocal(t, settlesWithin)
	}
	for _, b := range cluster.Brokers {
		b.Stop(t)
		for _, w := range writers {
			requireKeyedLand(t, w, "with a broker down")
		}
		b.Start(t)
		s.ElectPreferredLeaders(t, s.topic)
	}
	for _, w := range writers {
		parallel(t, w.String(), func(t *testing.T) {
			w.requireLocal(t, "after a rolling restart", settlesWithin)
			requireKeyedLand(t, w, "after a rolling restart")
			w.verify(t, s.readDirectly(t), partitions)
		})
	}
}

// A second process with the address and client.id of a steered producer must not be stuck.
func TestKeylessSharedIdentity(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	for _, driver := range steered(t) {
		steer := func(t *testing.T) (scene, harness.Client, *writer) {
			s := newScene(t, cluster)
			client := s.client()
			w := s.write(t, driver, client)
			w.awaitLocal(t, settlesWithin)
			return s, client, w
		}
		parallel(t, "producer/"+driver.String(), func(t *testing.T) {
			s, client, first := steer(t)
			second := s.write(t, driver, client)
			requireKeyedLand(t, second, "the second process")
			requireKeyedLand(t, first, "the first process")
			reader := s.readDirectly(t)
			first.verify(t, reader, partitions)
			second.verify(t, reader, partitions)
		})
		parallel(t, "consumer/"+driver.String(), func(t *testing.T) {
			_, client, w := steer(t)
			requireKeyedLand(t, w, "before the consumer starts")
			w.verify(t, harness.Consume(t, driver.(harness.Consumer), client), partitions)
		})
	}
	parallel(t, "restart/franz-go", func(t *testing.T) {
		s := newScene(t, cluster)
		client := s.client()
		// The subtest's end closes the first process's connections.
		t.Run("first", func(t *testing.T) { s.write(t, refreshingFranzGo(t), client).awaitLocal(t, settlesWithin) })
		// Its successor starts too late to be told by its haste, and writes only to a hidden partition.
		manual := franzGo(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite(), kgo.RecordDeliveryTimeout(keyedWithin))
		time.Sleep(6 * time.Second)
		successor := client.Connect(t, manual.Options...)
		harness.Must(t, "writing", successor.ProduceSync(t.Context(), &kgo.Record{Topic: s.topic, Partition: 1}).FirstErr())
	})
}

func TestKeylessLeavesOthersAlone(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	unsteered := func(name string, driver harness.Producer, properties harness.Properties, flags ...string) {
		parallel(t, name, func(t *testing.T) {
			s := newScene(t, cluster, flags...)
			client := s.client()
			client.Properties, client.MetadataMaxAge = properties, 6*time.Second
			w := s.write(t, driver, client)
			time.Sleep(15 * time.Second)
			requireUnsteered(t, w)
			w.verify(t, s.readDirectly(t), partitions)
		})
	}
	unsteered("sarama", harness.Sarama{}, nil)
	unsteered("kafka-go", harness.KafkaGo{}, nil)
	unsteered("franz-go with acks=0", franzGo(t, blindFranzGo().Options...), nil)
	unsteered("java with a long backoff", harness.Java{}, harness.Properties{"retry.backoff.max.ms": "60000"})
	unsteered("another client.id", franzGo(t), nil, "--keyless-clients", "logs-*")
	unsteered("observe", franzGo(t), nil, "--mode", "observe")

	parallel(t, "librdkafka", func(t *testing.T) {
		s := newScene(t, cluster)
		client := s.client()
		client.Properties = harness.Properties{"topic.metadata.refresh.interval.ms": "6000"}
		feed := harness.Produce(t, harness.Kcat{}, client, steadyFeed)
		time.Sleep(15 * time.Second)
		meter := s.Meter(client.ID)
		meter.Reset()
		time.Sleep(10 * time.Second)
		feed.Stop(t)
		if writes := meter.Writes(); writes[harness.ZoneB] == 0 || writes[harness.ZoneC] == 0 {
			t.Errorf("wrote %v, want every zone used", writes)
		}
		feed.Verify(t, s.readDirectly(t))
	})

	parallel(t, "consumers and admin clients", func(t *testing.T) {
		s := newScene(t, cluster)
		everywhere := s.Feed(t, s.topic)
		producer := s.client()
		s.write(t, harness.Java{}, producer).awaitLocal(t, settlesWithin)
		for _, driver := range []harness.Consumer{harness.Java{}, franzGo(t), harness.Sarama{}, harness.Kcat{}, harness.KafkaGo{}} {
			client := s.client()
			reader := harness.Consume(t, driver, client)
			everywhere.Verify(t, reader)
			meter := s.Meter(client.ID)
			meter.Reset()
			time.Sleep(3 * time.Second)
			if asked := meter.Requests(kmsg.Metadata).Total(); asked > 8 {
				t.Errorf("%s asked for Metadata %d times in 3 s", driver, asked)
			}
			reader.Stop()
		}
		// Even under the producer's own address and client.id.
		if described := producer.Tool(t, "TopicCommand", "--describe", "--topic", s.topic); strings.Contains(described, "none") || strings.Count(described, "Leader: ") != partitions {
			t.Errorf("kafka-topics printed:\n%s", described)
		}
		topics, err := kadm.NewClient(s.client().Connect(t, franzGo(t).Options...)).ListTopics(t.Context(), s.topic)
		harness.Must(t, "listing", err)
		for i := range int32(partitions) {
			if p := topics[s.topic].Partitions[i]; p.Err != nil || p.Leader != 1+i%3 {
				t.Errorf("kadm sees partition %d led by %d: %v", i, p.Leader, p.Err)
			}
		}
	})
}

func blindJava() harness.Properties {
	return harness.Properties{"acks": "0", "enable.idempotence": "false"}
}

func blindFranzGo() harness.FranzGo {
	return harness.FranzGo{Options: []kgo.Opt{kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()}}
}
