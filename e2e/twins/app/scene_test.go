package app_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

const partitions = 2

// A scene is a topic whose partitions all have the same offsets, and a library to read it.
type scene struct {
	*testing.T
	cluster  *harness.Cluster
	producer *kgo.Client
	library  app.Library
	options  app.Options
	end      int64
}

func newScene(t *testing.T, cluster *harness.Cluster, producer *kgo.Client, library app.Library, options app.Options) *scene {
	group := options.Group
	options.Client = harness.NewClient(cluster.Bootstrap(), harness.ZoneA, cluster.CreateTopic(t, cluster.Spread(partitions)...))
	options.Group, options.FetchWait, options.HeartbeatInterval = group, 200*time.Millisecond, 500*time.Millisecond
	return &scene{T: t, cluster: cluster, producer: producer, library: library, options: options}
}

func value(partition int32, offset int64) string {
	return fmt.Sprintf("%d:%d:%s", partition, offset, strings.Repeat("x", 2*app.ValuePrefix))
}

// write adds that many records to each partition.
func (s *scene) write(count int64) {
	s.Helper()
	var records []*kgo.Record
	for range count {
		for partition := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: s.options.Topic, Partition: partition, Value: []byte(value(partition, s.end))})
		}
		s.end++
	}
	harness.Must(s, "producing", s.producer.ProduceSync(s.Context(), records...).FirstErr())
}

func (s *scene) start() *app.App {
	s.Helper()
	a := app.Start(s, s.library, s.options)
	s.awaitShares(partitions, a)
	return a
}

func (s *scene) awaitShares(each int, apps ...*app.App) {
	s.Helper()
	s.eventually("the partitions are shared", apps[0], func() error {
		var all []int32
		for _, a := range apps {
			share := owned(a)
			if len(share) != each {
				return fmt.Errorf("a member has %v after %v", share, a.Events())
			}
			all = append(all, share...)
		}
		if slices.Sort(all); len(slices.Compact(all)) != partitions {
			return fmt.Errorf("the members have only %v", all)
		}
		return nil
	})
}

// expect waits until the events from an index on hold just the records from first up to end, and that end, of each partition.
func (s *scene) expect(a *app.App, from int, first, end int64) {
	s.Helper()
	var want []int64
	for offset := first; offset < end; offset++ {
		want = append(want, offset)
	}
	s.eventually(fmt.Sprintf("offsets %v and the end are read", want), a, func() error {
		events := a.Events()[from:]
		for partition := range int32(partitions) {
			isEnd := func(e app.Event) bool { return e.Kind == app.End && e.Partition == partition && e.Offset == end }
			if !slices.Equal(offsets(events)[partition], want) || !slices.ContainsFunc(events, isEnd) {
				return fmt.Errorf("saw %v", events)
			}
		}
		return nil
	})
	for _, e := range a.Events() {
		if e.Kind == app.Record && e.Value != value(e.Partition, e.Offset)[:app.ValuePrefix] {
			s.Errorf("wrong value in %v", e)
		}
	}
}

// expectEnd checks that the last command left the application at the end.
func (s *scene) expectEnd(a *app.App) {
	s.Helper()
	from := afterLastCommand(a)
	if s.library.EndsUnread {
		s.expect(a, from, s.end, s.end)
	}
	s.write(1)
	s.expect(a, from, s.end-1, s.end)
}

func (s *scene) expectCommitted() {
	s.Helper()
	committed, err := s.cluster.Admin.FetchOffsets(s.Context(), s.options.Group)
	harness.Must(s, "fetching the group's offsets", err)
	for partition := range int32(partitions) {
		if got, _ := committed.Lookup(s.options.Topic, partition); got.At != s.end {
			s.Errorf("partition %d is committed at %d, want %d", partition, got.At, s.end)
		}
	}
}

func (s *scene) expectEmptyGroup() {
	s.Helper()
	groups, err := s.cluster.Admin.ListGroups(s.Context())
	harness.Must(s, "listing the groups", err)
	if state := groups[s.options.Group].State; state != "Empty" {
		s.Errorf("the group is %q", state)
	}
}

func (s *scene) describeGroup() (assignor, memberHost string) {
	s.Helper()
	if s.library.KIP848 {
		groups, err := s.cluster.Admin.DescribeConsumerGroups(s.Context(), s.options.Group)
		harness.Must(s, "describing the group", err)
		return groups[s.options.Group].AssignorName, groups[s.options.Group].Members[0].ClientHost
	}
	groups, err := s.cluster.Admin.DescribeGroups(s.Context(), s.options.Group)
	harness.Must(s, "describing the group", err)
	return groups[s.options.Group].Protocol, groups[s.options.Group].Members[0].ClientHost
}

func (s *scene) eventually(what string, a *app.App, check func() error) {
	s.Helper()
	harness.Eventually(s, time.Minute, what, func() error {
		exited, err := a.Exited(), check()
		if exited && err != nil {
			s.Fatalf("%s: the application exited: %v", what, err)
		}
		return err
	})
}
