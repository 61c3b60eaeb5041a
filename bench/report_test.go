package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/bench/internal/target"
)

// plainResults has the plain rows, with each target's figures in µs. A figure is
// both the CPU of a request and its round trip.
func plainResults(figures map[string][]time.Duration) *results {
	r := newResults(rowsIn(groupPlain), []target.Target{
		target.Direct(direct), target.Zoneproxy(zoneproxy, ""), target.HAProxy(haproxy, ""),
		target.TunedKafkaProxy(tunedKafkaProxy, ""), target.KafkaProxy(kafkaProxy, ""),
	})
	for _, row := range r.rows {
		for name, values := range figures {
			for _, v := range values {
				v *= time.Microsecond
				r.samples[cell{row.name, name}] = append(r.samples[cell{row.name, name}], sample{
					Requests: 2, Elapsed: time.Second, P50: v, P99: v,
					before: target.Usage{CPU: time.Second}, after: target.Usage{CPU: time.Second + 2*v},
				})
			}
		}
	}
	return r
}

func TestReport(t *testing.T) {
	got := plainResults(map[string][]time.Duration{
		direct: {10}, zoneproxy: {28, 18, 20}, haproxy: {16}, tunedKafkaProxy: {50}, kafkaProxy: {90},
	}).markdown()
	for _, want := range []string{
		"tuned kafka-proxy, mean | at least 2.5x | 2.50x | met |",
		"default kafka-proxy, mean | at least 5x | 4.50x | **missed** |",
		"HAProxy, mean | at most 1.1x | 1.25x | **missed** |",
		"HAProxy, mean | at most 1.1x | 1.25x | **missed** |",
		"| 0.250x, 1.67x | met |",
		"| fetch-1MiB-4x1 | 20.0 ±25% | 16.0 | 50.0 | 90.0 |",
		"| produce-200B-1x1 p99 | 10.0 | 10.0 ±50% | 6.00 | 40.0 | 80.0 |",
		"| produce-200B-1x1 | 100 ±25% | 80.0 | 250 | 450 |",
		"22 of the 27 targets were not measured",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the report lacks %q:\n%s", want, got)
		}
	}
}

func TestAFailedRowMeetsNoGoal(t *testing.T) {
	r := plainResults(map[string][]time.Duration{zoneproxy: {1}, haproxy: {100}, tunedKafkaProxy: {100}, kafkaProxy: {100}})
	r.failures[cell{r.rows[3].name, zoneproxy}] = errors.New("wrong records")
	if got := r.markdown(); strings.Contains(got, "| met |") || !strings.Contains(got, "| zoneproxy | wrong records |") {
		t.Error(got)
	}
}

func TestChoose(t *testing.T) {
	rows, err := chooseRows("idle, fetch-1M*")
	if err != nil || len(rows) != 3 || rows[0].name != "fetch-1MiB-4x1" {
		t.Errorf("got %v, %v", rows, err)
	}
	if _, err := chooseRows("idle,fech"); err == nil || !strings.Contains(err.Error(), `"fech" matches none of`) {
		t.Errorf("got %v", err)
	}
}
