package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/estimate"
	"github.com/zoneproxy/zoneproxy/internal/estimate/mock"
)

const estimateRules = "a@10.0.0.0/24<>b@10.0.1.0/24<>c@10.0.2.0/24"

func serveMock(t testing.TB, c *mock.Cluster) string {
	t.Helper()
	seed, stop, err := c.Serve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return seed
}

// mockCluster has topics of 50 partitions, each read by one group with a member in every zone.
func mockCluster(topics int, racks ...string) *mock.Cluster {
	const partitions = 50
	log := mock.Growing(1000, 100)
	members := []mock.Member{{Host: "/10.0.0.9", ClientID: "app"}, {Host: "/10.0.1.9", ClientID: "app"}, {Host: "/10.0.2.9", ClientID: "app"}}
	for p := range int32(partitions) {
		members[(p+1)%3].Partitions = append(members[(p+1)%3].Partitions, p)
	}
	c := &mock.Cluster{Racks: racks}
	for i := range topics {
		topic := fmt.Sprint("topic-", i)
		c.Topics = append(c.Topics, mock.Topic{Name: topic, Partitions: partitions, Replicas: 3, Log: log})
		c.Groups = append(c.Groups, mock.Group{
			Name: fmt.Sprint("group-", i), Type: []string{"classic", "consumer"}[i%2], Assignor: "range", Topic: topic, Members: members,
			Commit: mock.Every(5*time.Second, 0, func(elapsed time.Duration) int64 { return log(elapsed).End }),
		})
	}
	return c
}

func TestEstimateCommandLine(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { silent.Close() })
	addresses := strings.NewReplacer("RULES", estimateRules, "SILENT", silent.Addr().String(), "BROKER", serveMock(t, mockCluster(1, "a", "b", "c")),
		"RACKLESS", serveMock(t, mockCluster(1, "", "", "")), "WARPSTREAM", serveMock(t, mockCluster(1, "warpstream-fake-rack", "", "")))
	for _, tc := range []struct {
		args, stdout, stderr string
		code                 int
	}{
		{"BROKER --cidr-blocks RULES", `can save \$\d+ \(27%\)`, "^$", 0},
		{"BROKER --cidr-blocks RULES --mode observe", `\(27%\)`, "^$", 0},
		{"BROKER --cidr-blocks RULES --override client-id=app,mode=observe", `can save \$0 `, "^$", 0},
		{"BROKER --zone a", `no rule places .*\(group-0\)`, "^$", 0},
		{"BROKER --cidr-blocks us-east-1a@10.0.0.0/8", "Check the setup: Zone us-east-1a", "^$", 0},
		{"BROKER --json --price-per-gb 0.01", `(?s)"price_per_gb": 0.01,.*\n  "savable": {\n    "total_bytes": \d.*"bytes_per_second": \d.*"dollars_per_month": \d`, "^$", 0},
		{"BROKER --csv", `^kind,name,.*\ntotal,,.*\ntopic,topic-0,.*\ngroup,group-0,.*\n$`, "Assumptions", 0},
		{"BROKER --csv --json", "^$", "choose one", 1},
		{"BROKER --duration 10ms", "^$", "--duration: 10ms is too short", 1},
		{"BROKER --record-bytes 0", "^$", "--record-bytes: 0", 1},
		{"BROKER --timeout 0s", "^$", "--timeout: 0s", 1},
		{"BROKER --backend automq", "^$", "--mode observe", 1},
		{"WARPSTREAM", "^$", "(?s)WarpStream.*--mode observe", 1},
		{"RACKLESS", "^$", "Set broker.rack", 1},
		{"SILENT --timeout 200ms", "^$", "deadline exceeded", 1},
	} {
		t.Run(tc.args, func(t *testing.T) {
			t.Parallel()
			cmd := program(t, strings.Fields("estimate --duration 1s --upstream "+addresses.Replace(tc.args))...)
			var stderr bytes.Buffer
			cmd.Stderr = &stderr
			stdout, _ := cmd.Output()
			if code := cmd.ProcessState.ExitCode(); code != tc.code || !regexp.MustCompile(tc.stdout).Match(stdout) || !regexp.MustCompile(tc.stderr).Match(stderr.Bytes()) {
				t.Errorf("got exit code %d, with\n%s\nand %q\nwant %d, %q and %q", code, stdout, &stderr, tc.code, tc.stdout, tc.stderr)
			}
		})
	}
}

func TestEveryAssumptionIsInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../docs/estimate.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range estimate.Codes() {
		if !strings.Contains(string(page), "| `"+string(code)+"` |") {
			t.Errorf("the docs lack %s", code)
		}
	}
}

// BenchmarkEstimate runs the command on 100,000 partitions that all grow, and 2,000 groups. The mock shares its cores.
func BenchmarkEstimate(b *testing.B) {
	const topics, duration = 2000, 20 * time.Second
	seed := serveMock(b, mockCluster(topics, "a", "b", "c", "a", "b", "c", "a", "b", "c", "a", "b", "c"))
	var out bytes.Buffer
	for b.Loop() {
		out.Reset()
		cmd := newRootCommand()
		cmd.SetOut(&out)
		cmd.SetArgs([]string{"estimate", "--json", "--upstream", seed, "--cidr-blocks", estimateRules, "--duration", duration.String()})
		if err := cmd.ExecuteContext(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)-duration.Seconds(), "s-beyond-duration")
	var report estimate.Report
	if err := json.Unmarshal(out.Bytes(), &report); err != nil {
		b.Fatal(err)
	}
	// Every partition is written at 100 kB/s, and read from another zone.
	if off := report.Savable.BytesPerSecond/(topics*50*100e3) - 1; math.Abs(off) > 0.1 || len(report.Groups) != topics || len(report.Gaps) > 0 {
		b.Errorf("the saving is off by %.1f%%, with %d groups and the gaps %v", 100*off, len(report.Groups), report.Gaps)
	}
}
