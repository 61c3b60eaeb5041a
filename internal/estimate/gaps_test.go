package estimate_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/internal/estimate"
	"github.com/zoneproxy/zoneproxy/internal/estimate/mock"
	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
)

func warns(t *testing.T, r estimate.Report, want ...string) {
	t.Helper()
	lines := slices.Collect(strings.Lines(r.Warnings()))
	if !slices.EqualFunc(lines, want, strings.Contains) {
		t.Errorf("got the warnings\n%swant %q", r.Warnings(), want)
	}
}

func TestOldBrokers(t *testing.T) {
	c := orders()
	c.MaxVersions = map[kmsg.Key]int16{kmsg.Metadata: 9, kmsg.ListOffsets: 5, kmsg.DescribeLogDirs: 1, kmsg.ListGroups: 3, kmsg.DescribeGroups: 5, kmsg.OffsetFetch: 6}
	for _, name := range []string{"b", "c", "d", "e"} {
		c.Groups = append(c.Groups, mock.Group{Name: name, Topic: "orders", Members: c.Groups[0].Members, Commit: behind(2)})
	}
	r := bill(t, c)
	near(t, "reads", r.Reads, 2+4*4, 0.01)
	warns(t, r)
}

func TestRefusedLogSizesAreGuessedAndNotAskedForAgain(t *testing.T) {
	for _, version := range []int16{1, 4} {
		c := orders()
		var asked atomic.Int32
		c.MaxVersions = map[kmsg.Key]int16{kmsg.DescribeLogDirs: version}
		c.Intercept = func(_ context.Context, _ int32, resp kmsg.Response) error {
			if dirs, ok := resp.(*kmsg.DescribeLogDirsResponse); ok {
				asked.Add(1)
				dirs.Dirs, dirs.ErrorCode = nil, kerr.ClusterAuthorizationFailed.Code
			}
			return nil
		}
		r := bill(t, c)
		warns(t, r, "Missing ACL: Describe on Cluster")
		assumes(t, r, estimate.GuessedRecordSize)
		near(t, "replication, of records guessed at twice their size", r.Replication, 12, 0.001)
		if asked.Load() != 3 {
			t.Errorf("three brokers were asked %d times", asked.Load())
		}
	}
}

func TestAShareGroupIsNamed(t *testing.T) {
	c := orders()
	c.Groups[0].Type = "share"
	r := bill(t, c)
	warns(t, r, "share groups commit no offsets (billing)")
	near(t, "reads", r.Reads, 0, 0)
}

func TestABrokerThatHangs(t *testing.T) {
	c := orders()
	c.Intercept = func(ctx context.Context, node int32, _ kmsg.Response) error {
		if node == 2 {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	r := bill(t, c)
	warns(t, r, "no answer within --timeout", "no leader gave two end offsets for some partitions (orders)")
	near(t, "replication", r.Replication, 4, 0.001)
	if r.WindowSeconds != 60 {
		t.Errorf("watched for %v s", r.WindowSeconds)
	}
}

func TestConnectionsThatDrop(t *testing.T) {
	c := orders()
	var requests [3]atomic.Int32
	c.Intercept = func(_ context.Context, node int32, _ kmsg.Response) error {
		if requests[node].Add(1)%13 == 0 {
			return io.EOF
		}
		return nil
	}
	r := bill(t, c)
	near(t, "replication", r.Replication, 6, 0.001)
	near(t, "reads", r.Reads, 2, 0.001)
	if !strings.Contains(r.Warnings(), "EOF") {
		t.Errorf("got the warnings %q", r.Warnings())
	}
}

func TestARebalanceKeepsTheLastAssignment(t *testing.T) {
	c := orders()
	described := 0
	c.Intercept = func(_ context.Context, _ int32, resp kmsg.Response) error {
		if groups, ok := resp.(*kmsg.DescribeGroupsResponse); ok {
			if described++; described != 2 {
				groups.Groups[0].Members[0].MemberAssignment = nil
			}
		}
		return nil
	}
	spans(t, "reads", bill(t, c).Ranges.Reads, 2, 2)
}

func TestNoBrokerCanBeReached(t *testing.T) {
	c := orders()
	c.Intercept = func(context.Context, int32, kmsg.Response) error { return io.EOF }
	if _, err := watch.Run(t.Context(), options(c)); !errors.Is(err, io.EOF) || !strings.Contains(err.Error(), "--dial-address-mapping") {
		t.Errorf("got %v", err)
	}
}

func TestInterruption(t *testing.T) {
	for after, want := range map[time.Duration]time.Duration{time.Second: 0, 21 * time.Second: 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(after, cancel)
			window, err := watch.Run(ctx, options(orders()))
			if (err != nil) != (want == 0) || err == nil && (window.Length != want || len(window.Gaps) > 0) {
				t.Errorf("stopped after %v: got %+v, %v", after, window, err)
			}
		})
	}
}

func TestASlowClusterIsAskedLessOften(t *testing.T) {
	c := orders()
	var busy time.Duration
	c.Intercept = func(_ context.Context, node int32, _ kmsg.Response) error {
		if time.Sleep(500 * time.Millisecond); node == 0 {
			busy += 500 * time.Millisecond
		}
		return nil
	}
	near(t, "replication", bill(t, c).Replication, 6, 0.01)
	if busy > 45*time.Second {
		t.Errorf("a broker worked for %v of the minute", busy)
	}
}
