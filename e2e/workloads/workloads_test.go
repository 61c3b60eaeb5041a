// Package workloads runs frameworks whose workers share one configuration, and so cannot name their zone.
package workloads

import (
	"embed"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const (
	zone   = harness.ZoneA
	window = 20 * time.Second
)

//go:embed java
var sources embed.FS

// A site is a cluster whose brokers know nothing of steering, and its proxy.
type site struct {
	*harness.Cluster
	proxy *harness.Proxy
}

func startSite(t *testing.T, proxyFlags ...string) site {
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	return site{cluster, cluster.StartProxy(t, proxyFlags...)}
}

func compile(t testing.TB, jars, class string) (classPath string) {
	source, err := sources.ReadFile("java/" + class + ".java")
	harness.Must(t, "reading the source", err)
	return harness.CompileJava(t, jars, map[string]string{class: string(source)})
}

// A copier is a job that copies each partition of one topic to the same partition of another.
type copier struct {
	class     string
	artifacts []string
	heapMiB   int
	options   []string // of the JVM
}

func TestFlink(t *testing.T) {
	copier{class: "FlinkCopy", heapMiB: 384, artifacts: []string{
		"org.apache.flink:flink-clients:2.2.1", "org.apache.flink:flink-connector-base:2.2.1",
		"org.apache.flink:flink-connector-kafka:5.0.0-2.2", harness.SimpleLogger,
	}}.test(t)
}

func spark(class string) copier {
	return copier{
		class: class, heapMiB: 640,
		artifacts: []string{"org.apache.spark:spark-sql_2.13:4.3.0", "org.apache.spark:spark-sql-kafka-0-10_2.13:4.3.0"},
		options:   []string{"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-opens=java.base/java.nio=ALL-UNNAMED"},
	}
}

func TestSpark(t *testing.T) { spark("SparkCopy").test(t) }

// TestSparkBatch has a new consumer for each split, of half a megabyte.
func TestSparkBatch(t *testing.T) {
	t.Run("one broker in the zone", func(t *testing.T) { sparkBatch(t, startSite(t)) })
	t.Run("two brokers in the zone", func(t *testing.T) {
		cluster := harness.StartCluster(t, harness.ClusterOptions{NodeIDs: []int32{1, 2, 3, 4}})
		sparkBatch(t, site{cluster, cluster.StartProxy(t)})
	})
}

func sparkBatch(t *testing.T, s site) {
	const partitions, records = 6, 3000
	job := spark("SparkCount")
	classPath := compile(t, harness.Jars(t, job.artifacts...), job.class)
	topic := s.CreateTopic(t, s.Spread(partitions)...)
	s.FeedWith(t, topic, harness.FeedOptions{Partitions: []int32{0, 1, 2, 3, 4, 5}, Limit: records, BatchSize: 600}).Wait(t)
	proxied, direct := harness.NewClient(s.proxy.Bootstrap(), zone, topic), harness.NewClient(s.Bootstrap(), zone, topic)
	args := slices.Concat(job.options, []string{"-Djava.io.tmpdir=" + t.TempDir(), job.class, topic, proxied.Bootstrap, proxied.ID, direct.Bootstrap, direct.ID})
	output := proxied.Command(t, job.class, harness.JVM(classPath, job.heapMiB, args...)...).Output(t)
	if want := fmt.Sprintf("%s counted %d\n", proxied.ID, records); !strings.Contains(output, want) {
		t.Errorf("got %q, want %q", output, want)
	}
	reads := s.Meter(proxied.ID).Reads()
	reads.RequireLocal(t, zone)
	reads.RequireNoMoreThan(t, s.Meter(direct.ID).Reads())
}

func TestStreams(t *testing.T) {
	copier{class: "StreamsCopy", heapMiB: 192, artifacts: []string{
		"org.apache.kafka:kafka-streams:" + harness.KafkaVersion(), harness.SimpleLogger,
	}}.test(t)
}

func (c copier) test(t *testing.T) {
	classPath := compile(t, harness.Jars(t, c.artifacts...), c.class)
	s := startSite(t)
	input, output := s.CreateTopic(t, s.Spread(3)...), s.CreateTopic(t, s.Spread(3)...)
	// Streams partitions by key, as the feed's producer does.
	feed := s.FeedWith(t, input, harness.FeedOptions{Key: strconv.Itoa})
	job := harness.NewClient(s.proxy.Bootstrap(), zone, input)
	args := slices.Concat(c.options, []string{"-Djava.io.tmpdir=" + t.TempDir(), c.class, job.Bootstrap, job.ID, input, output})
	job.Command(t, c.class, harness.JVM(classPath, c.heapMiB, args...)...).Start(t)
	copied := s.readCommitted(t, output)

	copied.AwaitProgress(t, 1)
	s.requireSteered(t, job.ID)
	// Steering must survive leaders that move under the job.
	s.RotateLeaders(t, input)
	s.Meter(job.ID).AwaitLocalReads(t, zone, harness.Patience)
	feed.Stop(t)
	feed.Verify(t, copied)
}

// readCommitted reads a job's output directly.
func (s site) readCommitted(t *testing.T, topic string) *harness.Reader {
	client := harness.NewClient(s.Bootstrap(), zone, topic)
	client.ReadCommitted = true
	return harness.Consume(t, harness.FranzGo{}, client)
}

func (s site) requireSteered(t *testing.T, clientID string) {
	t.Helper()
	s.Meter(clientID).RequireLocalReads(t, zone, window)
	s.Meter(clientID).RequireOnlyProxied(t)
}

func (s site) requireOptedOut(t *testing.T, clientID string) {
	t.Helper()
	reads := s.Meter(clientID).ReadsOver(t, window)
	t.Logf("%.2f%% of %d bytes stayed in %s, opted out", 100*reads.Share(zone), reads.Total(), zone)
	if math.Abs(reads.Share(zone)-1.0/3) > 0.08 {
		t.Errorf("read %v, want a third from each leader", reads)
	}
	s.Meter(clientID).RequireOnlyProxied(t)
}
