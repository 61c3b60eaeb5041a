package app_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const (
	saslPort = 9093
	// quiet is long enough for a fetch in flight to end, or for a record that should not come to do so.
	quiet = time.Second
)

// TestLibraries holds each application to what its Library claims, on one broker with no proxy.
func TestLibraries(t *testing.T) {
	cluster := harness.StartCluster(t, zonenet.WithSASL(harness.ClusterOptions{NodeIDs: []int32{1}, NoTaps: true}, "SASL_PLAINTEXT", saslPort, 0))
	producer := cluster.Connect(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	// KafkaJS hands the application an error if its coordinator is still loading.
	for i := range 30 {
		_, err := cluster.Admin.FetchOffsets(t.Context(), fmt.Sprint("group", i))
		harness.Must(t, "starting the coordinators", err)
	}
	for _, library := range app.Libraries() {
		t.Run(library.String(), func(t *testing.T) {
			t.Parallel()
			run := func(name string, test func(*scene), options app.Options) {
				if library.Supports(options) != nil {
					return
				}
				t.Run(name, func(t *testing.T) { test(newScene(t, cluster, producer, library, options)) })
			}
			inGroup := func() harness.Client { return harness.Client{Group: harness.NewName("group")} }
			run("commands alone", testCommands, app.Options{})
			run("commands in a group", testCommands, app.Options{Client: inGroup()})
			if library.Name == "kafka-go" {
				run("commit each record", testCommitEachRecord, app.Options{Client: inGroup(), CommitEachRecord: true, CommitInterval: time.Hour})
			}
			run("latest", testLatest, app.Options{Client: inGroup(), Reset: app.Latest})
			run("paused alone", testStartPaused, app.Options{Paused: true})
			run("paused in a group", testStartPaused, app.Options{Client: inGroup(), Paused: true})
			run("out of range", testOutOfRange, app.Options{Client: inGroup(), Reset: app.None})
			run("login", testLogin, app.Options{Client: inGroup(), User: zonenet.User, Password: zonenet.Password})
			run("wrong password", testWrongPassword, app.Options{Client: inGroup(), User: zonenet.User, Password: "wrong"})
			for _, assignor := range library.Assignors {
				run(string(assignor), testRebalances, app.Options{Client: inGroup(), Assignor: assignor})
			}
		})
	}
}

func testCommands(s *scene) {
	s.write(3)
	a := s.start()
	s.expect(a, 0, 0, 3)
	between := time.Now()
	time.Sleep(2 * time.Millisecond)
	s.write(2)
	s.expect(a, 0, 0, 5)

	if s.library.Seeks && s.options.Group == "" || s.library.SeeksInGroup && s.options.Group != "" {
		a.SeekToStart(s)
		s.expect(a, afterLastCommand(a), 0, 5)
		a.SeekToTime(s, between.Add(time.Millisecond))
		s.expect(a, afterLastCommand(a), 3, 5)
		a.SeekToTime(s, time.Now().Add(time.Hour))
		s.expectEnd(a)
	}
	if s.library.Pauses {
		testPauses(s, a)
	}
	a.Stop(s)
	if slices.ContainsFunc(a.Events(), isError) {
		s.Errorf("errors among %v", a.Events())
	}
	if s.options.Group != "" {
		s.expectCommitted()
		s.expectEmptyGroup()
	}
}

func testPauses(s *scene, a *app.App) {
	first := s.end
	a.Pause(s)
	paused := afterLastCommand(a)
	s.write(1)
	time.Sleep(quiet)
	a.Resume(s, 1)
	a.Await(s, "the resumed partition", func(e app.Event) bool { return e.Kind == app.Record && e.Offset == first })
	time.Sleep(quiet)
	if got := offsets(a.Events()[afterLastCommand(a):]); len(got[0]) > 0 || len(got[1]) != 1 {
		s.Errorf("read %v since partition 1 alone was resumed", got)
	}
	a.Resume(s)
	s.expect(a, paused, first, s.end)
}

func testCommitEachRecord(s *scene) {
	s.write(2)
	s.expect(s.start(), 0, 0, 2)
	s.expectCommitted()
}

func testLatest(s *scene) {
	s.write(2)
	a := s.start()
	s.eventually("both partitions give a record", a, func() error {
		s.write(1)
		if got := offsets(a.Events()); len(got) < partitions {
			return fmt.Errorf("read %v", got)
		}
		return nil
	})
	if got := offsets(a.Events()); got[0][0] < 2 || got[1][0] < 2 {
		s.Errorf("read %v, from before the start", got)
	}
}

func testStartPaused(s *scene) {
	s.write(2)
	a := s.start()
	time.Sleep(quiet)
	a.Resume(s)
	s.expect(a, afterLastCommand(a), 0, 2)
	if !s.library.SeeksInGroup && s.options.Group != "" {
		return
	}
	a.Pause(s)
	s.write(2)
	a.SeekToEnd(s)
	a.Resume(s)
	s.expectEnd(a)
}

func testOutOfRange(s *scene) {
	s.write(3)
	var start, committed kadm.Offsets
	for partition := range int32(partitions) {
		start.AddOffset(s.options.Topic, partition, 2, -1)
		committed.AddOffset(s.options.Topic, partition, 1, -1)
	}
	_, err := s.cluster.Admin.DeleteRecords(s.Context(), start)
	harness.Must(s, "deleting records", err)
	harness.Must(s, "committing", s.cluster.Admin.CommitAllOffsets(s.Context(), s.options.Group, committed))
	a := s.start()
	if e := a.Await(s, "an error", isError); e.Fatal || !strings.Contains(strings.ToLower(e.Class), "offset") {
		s.Errorf("got %v", e)
	}
	time.Sleep(quiet)
	a.SeekToStart(s)
	s.expect(a, 0, 2, 3)
}

func testLogin(s *scene) {
	s.options.Bootstrap = s.cluster.BootstrapOn(saslPort)
	s.options.ReadCommitted = s.library.ReadsCommitted
	s.options.MaxPartitionFetchBytes, s.options.CommitInterval = 4096, 500*time.Millisecond
	s.options.Rack, s.options.MetadataMaxAge, s.options.SessionTimeout = string(harness.ZoneA), 10*time.Second, 20*time.Second
	s.write(2)
	s.expect(s.start(), 0, 0, 2)
}

func testWrongPassword(s *scene) {
	s.options.Bootstrap = s.cluster.BootstrapOn(saslPort)
	if s.library.Assigns {
		s.options.Group = "" // in a group franz-go 1.21 only logs the refusal
	}
	a := app.Start(s, s.library, s.options)
	if s.library.HidesRefusal {
		harness.Eventually(s, harness.Patience, "it tries again", func() error {
			if refusals := strings.Count(a.Log(), "SaslAuthenticate error"); refusals < 2 {
				return fmt.Errorf("it has logged %d refusals", refusals)
			}
			return nil
		})
		return
	}
	e := a.Await(s, "an error", isError)
	if e.Class == "" || e.Message == "" {
		s.Errorf("got %#v", e)
	}
	if e.Fatal {
		harness.Eventually(s, harness.Patience, "it exits", func() error {
			if !a.Exited() {
				return fmt.Errorf("running after %v", e)
			}
			return nil
		})
	}
	s.Log(e)
}

func testRebalances(s *scene) {
	first := s.start()
	second := app.Start(s, s.library, s.options)
	s.awaitShares(1, first, second)
	assignor, host := s.describeGroup()
	if strings.TrimSuffix(strings.ToLower(assignor), "assigner") != string(s.options.Assignor) || host != "/"+s.options.Zone.Source() {
		s.Errorf("the group has the assignor %q and a member at %s", assignor, host)
	}
	second.Stop(s)
	s.awaitShares(partitions, first)
	s.write(1)
	s.expect(first, 0, 0, 1)
}

func isError(e app.Event) bool { return e.Kind == app.Error }

func afterLastCommand(a *app.App) int {
	for i, e := range slices.Backward(a.Events()) {
		if e.Kind == app.Applied {
			return i + 1
		}
	}
	return 0
}

// offsets lists the records among events by partition.
func offsets(events []app.Event) map[int32][]int64 {
	read := map[int32][]int64{}
	for _, e := range events {
		if e.Kind == app.Record {
			read[e.Partition] = append(read[e.Partition], e.Offset)
		}
	}
	return read
}

// owned replays an application's rebalances.
func owned(a *app.App) []int32 {
	owns := map[int32]bool{}
	for _, e := range a.Events() {
		for _, partition := range e.Partitions {
			if owns[partition] = true; e.Kind == app.Revoked {
				delete(owns, partition)
			}
		}
	}
	return slices.Sorted(maps.Keys(owns))
}
