package main

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/bench/internal/load"
	"github.com/zoneproxy/zoneproxy/bench/internal/target"
	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

var (
	flags   = declareFlags()
	records = flag.Int("records", 200_000, "records of 1 KiB in each sample of BenchmarkKafka")

	// Each gives the count of records, then records per second.
	producerSummary = regexp.MustCompile(`(?m)^(\d+) records sent, ([\d.]+) records/sec.* 99\.9th`)
	consumerSummary = regexp.MustCompile(`(?m)^[\d: -]+, [\d: -]+, [\d.]+, [\d.]+, (\d+), [\d.]+, \d+, \d+, [\d.]+, ([\d.]+)$`)
)

// BenchmarkKafka runs Kafka's own perf tools on real brokers, and counts records
// as requests. It is a Go benchmark because the brokers belong to a testing.TB.
func BenchmarkKafka(b *testing.B) {
	run, err := newRunner(*flags, b.TempDir())
	harness.Must(b, "reading the flags", err)
	targets, err := run.chooseTargets(b.Context())
	harness.Must(b, "choosing targets", err)
	// A real client would follow the brokers' own addresses round a TCP proxy.
	targets = slices.DeleteFunc(targets, func(t target.Target) bool { return t.IsProxy() && t.Opaque })

	// The brokers inherit the core.
	harness.Must(b, "pinning", pinSelf(run.loadCPU))
	k := &kafkaTools{
		runner: run, owner: b,
		cluster:   harness.StartCluster(b, harness.ClusterOptions{NoTaps: true}),
		classPath: harness.KafkaJars(b, harness.KafkaVersion()),
	}
	k.filled = k.newTopic()
	_, err = k.produce(b.Context(), k.cluster.Bootstrap(), k.filled)
	harness.Must(b, "filling a topic", err)

	rows := []row{
		{name: "producer-perf-test", batchBytes: kib, Kind: load.Produce},
		{name: "consumer-perf-test", batchBytes: kib, Kind: load.Fetch, Partitions: 1},
	}
	fmt.Printf("Kafka %s. A request here is one record of 1 KiB.\n", harness.KafkaVersion())
	harness.Must(b, "measuring", run.runAndPrint(b.Context(), rows, targets, k.sample))
}

type kafkaTools struct {
	*runner
	owner     testing.TB
	cluster   *harness.Cluster
	classPath string
	// filled is the topic that consumers read.
	filled string
}

func (k *kafkaTools) newTopic() string { return k.cluster.CreateTopic(k.owner, k.cluster.Spread(6)...) }

func (k *kafkaTools) sample(ctx context.Context, r row, t target.Target) (s sample, err error) {
	topic, tool := k.filled, k.consume
	if r.Kind == load.Produce {
		topic, tool = k.newTopic(), k.produce
		defer func() {
			_, deleteErr := k.cluster.Admin.DeleteTopic(ctx, topic)
			harness.Must(k.owner, "deleting a topic", deleteErr)
		}()
	}
	proxy, err := t.Start(ctx, target.Setup{
		Brokers: strings.Split(k.cluster.Bootstrap(), ","), Zone: string(harness.ZoneA), CPU: k.proxyCPU, Dir: k.dir,
	})
	if err != nil {
		return s, err
	}
	s, err = k.observe(ctx, r, t, proxy, func() (load.Result, error) { return tool(ctx, proxy.Bootstrap, topic) })
	return s, proxy.Stop(err)
}

func (k *kafkaTools) produce(ctx context.Context, bootstrap, topic string) (load.Result, error) {
	return k.tool(ctx, producerSummary, "ProducerPerformance",
		"--bootstrap-server", bootstrap, "--topic", topic, "--record-size", strconv.Itoa(kib), "--throughput", "-1")
}

func (k *kafkaTools) consume(ctx context.Context, bootstrap, topic string) (load.Result, error) {
	return k.tool(ctx, consumerSummary, "ConsumerPerformance",
		"--bootstrap-server", bootstrap, "--topic", topic, "--group", harness.NewName("group"))
}

func (k *kafkaTools) tool(ctx context.Context, summary *regexp.Regexp, class string, args ...string) (load.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	want := strconv.Itoa(*records)
	args = append([]string{"org.apache.kafka.tools." + class, "--num-records", want}, args...)
	output, err := target.Pinned(ctx, k.loadCPU, harness.JVM(k.classPath, 512, args...)...).CombinedOutput()
	if err != nil {
		return load.Result{}, fmt.Errorf("%s: %w\n%s", class, err, output)
	}
	m := summary.FindStringSubmatch(string(output))
	if m == nil || m[1] != want {
		return load.Result{}, fmt.Errorf("%s did not move %s records\n%s", class, want, output)
	}
	rate, err := strconv.ParseFloat(m[2], 64)
	return load.Result{Requests: *records, Elapsed: time.Duration(float64(*records) / rate * float64(time.Second))}, err
}
