package load

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

func TestQuestions(t *testing.T) {
	// Brokers 1 and 4 are in the zone.
	cluster := harness.StartCluster(t, harness.ClusterOptions{NodeIDs: []int32{1, 2, 3, 4}})
	t.Run("a hinted client's stay in the zone", func(t *testing.T) {
		s := startSilence(t, cluster, "hint")
		time.Sleep(silence)
		own, inClientsName := s.own.AllTraffic(), s.questions()
		t.Logf("the proxy's own connection moved %v, and questions on the client's %v", own, inClientsName)
		if own[zone] == 0 || inClientsName[zone] == 0 || s.crossed() > 0 {
			t.Error("want some of each, and none that crosses")
		}
	})
	t.Run("those that cross come off the saving", func(t *testing.T) {
		s := startSilence(t, cluster, "route")
		counted, net := s.bill(t)
		time.Sleep(silence)
		countedAfter, netAfter := s.bill(t)
		crossed := float64(s.crossed())
		t.Logf("%.0f bytes crossed; own_requests rose by %.0f, and the saving fell behind by %.0f", crossed, countedAfter-counted, net-netAfter)
		// A probe may be in flight at either end.
		for _, figure := range []float64{countedAfter - counted, net - netAfter} {
			if crossed == 0 || math.Abs(figure-crossed) > crossed/5 {
				t.Errorf("%.0f is not within a fifth of what crossed", figure)
			}
		}
	})
	t.Run("a fleet starts at several seeds", func(t *testing.T) {
		own := cluster.Meter(ownID)
		own.Reset()
		for range 24 {
			cluster.StartProxy(t, "--zone", string(zone))
		}
		lists := own.Requests(kmsg.Metadata)
		t.Logf("the first lists of brokers came from %v", lists)
		for _, z := range harness.Zones() {
			if lists[z] == lists.Total() {
				t.Errorf("all came from %s", z)
			}
		}
	})
}

const silence = 20 * time.Second

// A silentRead is a steered consumer whose topic has fallen silent, which is when the proxy asks the most.
type silentRead struct {
	proxy       *harness.Proxy
	client, own *harness.Meter
}

func startSilence(t *testing.T, cluster *harness.Cluster, via string) silentRead {
	topic := cluster.CreateTopic(t, []int32{2, 1, 3}, []int32{3, 1, 2})
	feed := cluster.Feed(t, topic)
	proxy := cluster.StartProxy(t, "--zone", string(zone), "--steer-above", "0", "--override", "via="+via)
	client := harness.NewClient(proxy.Bootstrap(), zone, topic)
	reader := harness.Consume(t, harness.Java{}, client)
	s := silentRead{proxy, cluster.Meter(client.ID), cluster.Meter(ownID)}
	s.client.AwaitLocalReads(t, zone, harness.Patience)
	feed.Stop(t)
	feed.Verify(t, reader)
	s.client.Reset()
	s.own.Reset()
	return s
}

// questions are all the proxy's, since the client asks none of these while it waits.
func (s silentRead) questions() harness.ByZone {
	return s.client.Traffic(kmsg.Metadata, kmsg.DescribeTopicPartitions, kmsg.ListOffsets)
}

func (s silentRead) crossed() int64 {
	questions, own := s.questions(), s.own.AllTraffic()
	return questions.Total() - questions[zone] + own.Total() - own[zone]
}

// bill gives the bytes under own_requests, and the status page's saving less the bytes avoided.
func (s silentRead) bill(t *testing.T) (counted, net float64) {
	metrics := s.proxy.Metrics(t)
	text, err := s.proxy.Get(t.Context(), "/api/status")
	harness.Must(t, "asking for the status", err)
	var status struct {
		Saved struct {
			TotalBytes float64 `json:"total_bytes"`
		} `json:"saved"`
	}
	harness.Must(t, "reading the status", json.Unmarshal([]byte(text), &status))
	counted = metrics.Sum(t, "cross_zone_remaining_bytes_total", harness.Label("reason", "own_requests"))
	return counted, status.Saved.TotalBytes - metrics.Sum(t, "cross_zone_avoided_bytes_total")
}
