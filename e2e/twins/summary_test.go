package twins

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/twins/app"
)

func record(partition int32, offset int64) app.Event {
	return app.Event{Kind: app.Record, Partition: partition, Offset: offset, Value: fmt.Sprint("value", offset)}
}

func TestComparison(t *testing.T) {
	var (
		assigned = app.Event{Kind: app.Assigned, Partitions: []int32{0, 1}}
		revoked  = app.Event{Kind: app.Revoked, Partitions: []int32{0, 1}}
		resumed  = app.Event{Kind: app.Applied, Command: "resume"}
		end      = app.Event{Kind: app.End, Offset: 3}
		timeout  = app.Event{Kind: app.Error, Class: "Timeout", Message: "at broker 1"}
	)
	control := []app.Event{assigned, resumed, record(0, 0), record(0, 1), record(1, 0), record(0, 2), end, timeout}
	replacing := func(from, to int, with ...app.Event) []app.Event {
		return slices.Replace(slices.Clone(control), from, to, with...)
	}
	for name, c := range map[string]struct {
		events             []app.Event
		difference, excess string // what the one finding begins with
	}{
		"the same":               {events: control},
		"interleaved otherwise":  {events: replacing(3, 5, record(1, 0), record(0, 1))},
		"an error told twice":    {events: replacing(8, 8, app.Event{Kind: app.Error, Class: "Timeout", Message: "at broker 2"})},
		"a lost record":          {replacing(3, 4), "partition 0", "partition 0"},
		"a lost partition":       {replacing(4, 5), "partition 1", "partition 1"},
		"a repeated record":      {replacing(4, 4, record(0, 1)), "partition 0", "partition 0"},
		"records out of order":   {replacing(2, 4, record(0, 1), record(0, 0)), "partition 0", "partition 0"},
		"another value":          {replacing(3, 4, app.Event{Kind: app.Record, Offset: 1, Value: "stale"}), "partition 0", "partition 0"},
		"a record while paused":  {replacing(1, 3, record(0, 0), resumed), "partition 0", "partition 0"},
		"a false end":            {replacing(4, 4, app.Event{Kind: app.End, Offset: 2}), "partition 0", "partition 0"},
		"a repeated end":         {replacing(7, 7, end), "partition 0", "partition 0"},
		"no end":                 {replacing(6, 7), "partition 0", "partition 0"},
		"a rebalance":            {replacing(7, 7, revoked, assigned, end), "rebalances", "rebalances"},
		"another error":          {replacing(8, 8, app.Event{Kind: app.Error, Class: "NotLeader"}), "errors", "errors"},
		"the same error, fatal":  {replacing(7, 8, app.Event{Kind: app.Error, Class: "Timeout", Fatal: true}), "errors", "errors"},
		"an error that was kept": {replacing(7, 8), "errors", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got, want := summarize(2, c.events), summarize(2, control)
			requireFinding(t, got.differences(want), c.difference)
			requireFinding(t, got.excesses(want, want), c.excess)
		})
	}
}

func TestARepeatIsNotExcusedByTheControls(t *testing.T) {
	repeated := summarize(1, []app.Event{record(0, 0), record(0, 0)})
	requireFinding(t, repeated.excesses(repeated, summarize(1, []app.Event{record(0, 0)})), "partition 0")
}

func TestRemovingRepeatsKeepsALoss(t *testing.T) {
	once, repeats := withoutRepeats([]app.Event{record(0, 0), record(1, 0), record(0, 0), record(0, 2)})
	if want := []app.Event{record(0, 0), record(1, 0), record(0, 2)}; repeats != 1 || !reflect.DeepEqual(once, want) {
		t.Errorf("got %v and %d repeats, want %v and 1", once, repeats, want)
	}
}

func TestADisconnectionIsExcusedOnlyByAnother(t *testing.T) {
	failing := func(class string) summary { return summarize(1, []app.Event{{Kind: app.Error, Class: class}}) }
	requireFinding(t, failing("EOF").excesses(failing("broken-pipe"), summarize(1)), "")
	requireFinding(t, failing("EOF").excesses(failing("Timeout"), summarize(1)), "errors")
	requireFinding(t, failing("Timeout").excesses(failing("EOF"), summarize(1)), "errors")
}

func TestTwoOwnersShowAsARepeat(t *testing.T) {
	once := []app.Event{record(0, 0)}
	requireFinding(t, summarize(1, once, once).differences(summarize(1, once, nil)), "partition 0")
}

func TestOnlyGainsInARowAreJoined(t *testing.T) {
	s := summary{rebalances: [][]string{{"+6", "-3", "+0", "+1", "+1", "-1"}}}
	s.joinGains()
	if want := []string{"+6", "-3", "+2", "-1"}; !slices.Equal(s.rebalances[0], want) {
		t.Errorf("got %v, want %v", s.rebalances[0], want)
	}
}

func requireFinding(t *testing.T, findings []string, want string) {
	t.Helper()
	if want == "" && len(findings) > 0 || want != "" && (len(findings) != 1 || !strings.HasPrefix(findings[0], want)) {
		t.Errorf("found %q, want %q", findings, want)
	}
}
