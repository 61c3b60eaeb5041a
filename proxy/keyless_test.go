package proxy_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/ending"
	"github.com/zoneproxy/zoneproxy/internal/stats"
	"github.com/zoneproxy/zoneproxy/internal/zonecluster"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func keyless(clients ...string) option {
	return func(cfg *proxy.Config) {
		cfg.KeylessTopics, cfg.KeylessClients = routing.NewPatterns(topicName), routing.NewPatterns(clients...)
	}
}

func startKeyless(t *testing.T, options ...option) (*zonecluster.Cluster, *fixture) {
	cluster, err := zonecluster.Start(zonecluster.Config{})
	must(t, err)
	t.Cleanup(cluster.Close)
	must(t, cluster.CreateTopic(topicName, clusterPartitions, 3))
	return cluster, start(t, baseConfig(cluster.Addrs()...), append([]option{inZone(zonecluster.ZoneB), keyless()}, options...)...)
}

func TestOnlyAJavaClientThatMayBeAProducerIsMadeToAskAgain(t *testing.T) {
	t.Parallel()
	type scene struct {
		*zonecluster.Cluster
		c    *client
		ask  *kmsg.MetadataRequest
		says *kmsg.ApiVersionsRequest
	}
	for name, test := range map[string]struct {
		edit  option
		alter func(scene)
		want  bool
	}{
		"a producer":        {unchanged, func(scene) {}, true},
		"a named producer":  {keyless("a*"), func(scene) {}, true},
		"another client.id": {keyless("logs-*"), func(scene) {}, false},
		"no local broker":   {inZone("use1-az4"), func(scene) {}, false},
		"another library":   {unchanged, func(s scene) { s.says.ClientSoftwareName = "librdkafka" }, false},
		"an admin client":   {unchanged, func(s scene) { s.ask.AllowAutoTopicCreation = false }, false},
		"all topics":        {unchanged, func(s scene) { s.ask.Topics = nil }, false},
		"a consumer":        {unchanged, func(s scene) { s.c.ask(requestAt(kmsg.ListOffsets, 4)) }, false},
		"a patient writer":  {unchanged, func(s scene) { s.c.ask(&kmsg.ProduceRequest{Version: 11, Acks: 1, TimeoutMillis: 30_000}) }, true},
		"a hasty writer":    {unchanged, func(s scene) { s.c.ask(&kmsg.ProduceRequest{Version: 11, Acks: 1, TimeoutMillis: 1000}) }, false},
		"no local leader":   {unchanged, func(s scene) { must(t, s.MoveLeader(topicName, 1, 0)) }, false},
		"a lone leader":     {unchanged, func(s scene) { s.SetInSync(topicName, 1, 1) }, false},
	} {
		cluster, f := startKeyless(t, test.edit)
		s := scene{
			cluster, f.bootstrap(),
			&kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new(topicName)}}},
			&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "apache-kafka-java", ClientSoftwareVersion: "4.2.0"},
		}
		test.alter(s)
		s.c.ask(s.says)
		partitions := s.c.ask(s.ask).(*kmsg.MetadataResponse).Topics[0].Partitions
		has := func(is func(kmsg.MetadataResponseTopicPartition) bool) bool {
			return slices.ContainsFunc(partitions, is)
		}
		equal(t, name+": asked again", has(func(p kmsg.MetadataResponseTopicPartition) bool { return p.ErrorCode == kerr.ReplicaNotAvailable.Code }), test.want)
		equal(t, name+": hidden", has(func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 }), false)
	}
}

func TestKeylessFranzGoTurnsLocalAndKeepsItsKeys(t *testing.T) {
	t.Parallel()
	cluster, f := startKeyless(t, ownClock)
	// A test binary does not record its modules' versions.
	producer, err := kgo.NewClient(kgo.SeedBrokers(local(bootstrapPort)), kgo.Dialer(f.dialer), kgo.SoftwareNameAndVersion("kgo", "v1.22.5"),
		kgo.DefaultProduceTopic(topicName), kgo.RecordDeliveryTimeout(patience), kgo.MetadataMaxAge(6*time.Second))
	must(t, err)
	t.Cleanup(producer.Close)
	var sent, stored int64
	write := func(key []byte) *kgo.Record {
		// Each record is large enough to move the partitioner on.
		record, err := producer.ProduceSync(t.Context(), &kgo.Record{Key: key, Value: make([]byte, 64<<10)}).First()
		must(t, err)
		sent++
		return record
	}
	usual := map[byte]int32{}
	for key := range byte(12) {
		usual[key] = write([]byte{key}).Partition
	}
	for deadline := time.Now().Add(3 * patience); f.Snapshot().Events[stats.HideLeaders.String()] == 0; write(nil) {
		if time.Sleep(50 * time.Millisecond); time.Now().After(deadline) {
			t.Fatal("leaders were never hidden")
		}
	}
	eventually(t, "twenty keyless records in a row are local", func() bool {
		return !slices.ContainsFunc(make([]int, 20), func(int) bool { return write(nil).Partition != 1 })
	})
	equal(t, "a saving is counted", f.Snapshot().Savings.Avoided > 0, true)
	for key, partition := range usual {
		equal(t, "a key's partition", write([]byte{key}).Partition, partition)
	}
	for p := range int32(clusterPartitions) {
		stored += cluster.Fake.PartitionInfo(topicName, p).HighWatermark
	}
	equal(t, "records stored", stored, sent)
	f.wantCloses(ending.LeadersChanged, 0)
	f.wantNoFailure()
}
