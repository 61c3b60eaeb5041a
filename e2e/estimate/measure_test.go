package estimate

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

// tolerance is the share of what the taps counted by which an estimate may differ.
const tolerance = 0.10

type cost struct {
	BytesPerSecond float64 `json:"bytes_per_second"`
}

type costs struct {
	Name                                string
	Replication, Writes, Reads, Savable cost
}

type report struct {
	costs
	Topics, Groups []costs
	Selector       struct{ State string }
	Gaps           []gap
}

type gap struct {
	MissingACL string `json:"missing_acl"`
	Failure    string
	Names      []string
}

func estimate(t *testing.T, upstream string, flags ...string) (r report) {
	t.Helper()
	args := append([]string{harness.ProxyBinary(t), "estimate", "--json", "--upstream", upstream, "--cidr-blocks", harness.ZoneRules}, flags...)
	out := harness.Command{Name: "estimate", Args: args}.Output(t)
	harness.Must(t, "reading "+out, json.Unmarshal([]byte(out), &r))
	return r
}

// named gives zeros for a row that is left out because it costs nothing.
func named(rows []costs, name string) costs {
	if i := slices.IndexFunc(rows, func(row costs) bool { return row.Name == name }); i >= 0 {
		return rows[i]
	}
	return costs{}
}

// taps counts the requests of one kind that some clients send, and their responses.
type taps struct {
	key    kmsg.Key
	meters map[*harness.Meter]harness.Zone
}

func tap(cluster *harness.Cluster, key kmsg.Key, clients []harness.Client) taps {
	counting := taps{key, map[*harness.Meter]harness.Zone{}}
	for _, client := range clients {
		meter := cluster.Meter(client.ID)
		meter.Reset()
		counting.meters[meter] = client.Zone
	}
	return counting
}

func followers(cluster *harness.Cluster) (clients []harness.Client) {
	for _, b := range cluster.Brokers {
		clients = append(clients, harness.Client{ID: fmt.Sprintf("broker-%d-fetcher", b.ID), Zone: b.Zone})
	}
	return clients
}

// counted is bytes, or bytes a second.
type counted struct{ crossed, all float64 }

func (c taps) over(seconds float64) (sum counted) {
	for meter, zone := range c.meters {
		bytes := meter.Traffic(c.key)
		sum.crossed += float64(bytes.Total()-bytes[zone]) / seconds
		sum.all += float64(bytes.Total()) / seconds
	}
	return sum
}

// agree holds a figure of about zero, of which 10% means nothing, to 1% of all the bytes of its kind.
func agree(t *testing.T, what string, estimated cost, tapped, all float64) {
	t.Helper()
	scale := max(math.Abs(tapped), all/10)
	difference := (estimated.BytesPerSecond - tapped) / scale
	t.Logf("%-24s estimated %8.0f B/s, tapped %8.0f: %+.1f%%", what, estimated.BytesPerSecond, tapped, 100*difference)
	if all < 100e3 || math.Abs(difference) > tolerance {
		t.Errorf("%s: estimated %.0f bytes a second, and the taps counted %.0f out of %.0f", what, estimated.BytesPerSecond, tapped, all)
	}
}

// requireReadOnly fails if the meter has seen any request but these.
func requireReadOnly(t *testing.T, meter *harness.Meter) {
	t.Helper()
	reads := []kmsg.Key{
		kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.Metadata, kmsg.DescribeConfigs, kmsg.ListOffsets,
		kmsg.DescribeLogDirs, kmsg.ListGroups, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe, kmsg.OffsetFetch,
	}
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if sent := meter.Requests(key).Total(); sent > 0 && !slices.Contains(reads, key) {
			t.Errorf("the estimate sent %d %s requests", sent, key.Name())
		}
	}
	if meter.Requests(kmsg.ListOffsets).Total() == 0 {
		t.Error("the taps did not see the estimate")
	}
}
