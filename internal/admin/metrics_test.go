package admin

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/zoneproxy/zoneproxy/proxy"
)

func wantSeries(t *testing.T, s *Server, series ...string) {
	t.Helper()
	scrape := onThisMachine().get(s, "/metrics").Body.String()
	for _, line := range series {
		if !strings.Contains(scrape, "\nzoneproxy_"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
}

func TestMetrics(t *testing.T) {
	s := newServer(t, &fakeProxy{snapshot: busySnapshot(time.Now())}, Options{Version: "v1"})
	wantSeries(t, s,
		`info{backend="kafka",mode="steer",proxy_zone="use1-az1",version="v1"} 1`,
		`traffic_bytes_total{broker_zone="use1-az2",client_zone="none",direction="to_client",proxy_zone="use1-az1"} 7200`,
		`topic_remaining_bytes_total{reason="leader_write",topic="orders"} 3.221225472e+09`,
		`cross_zone_avoided_bytes_total{basis="measured"} 1.073741824e+10`,
		`cross_zone_remaining_bytes_total{reason="wrong_zone_proxy"} 1.073741824e+09`,
		`cross_zone_remaining_bytes_total{reason="no_zone"} 0`,
		`brokers{zone="use1-az2"} 1`,
		`rule_blocks{zone="us-east-1a"} 1`,
		`open_connections 7`,
		`request_duration_seconds_bucket{kind="fetch",le="0.0005"} 1`,
		`request_duration_seconds_bucket{kind="fetch",le="16.384"} 3`,
		`request_duration_seconds_bucket{kind="fetch",le="+Inf"} 7`,
		`request_duration_seconds_sum{kind="fetch"} 300`,
	)
	if problems, err := testutil.CollectAndLint(newCollector(s)); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v, %v", problems, err)
	}
}

func TestOddRacksDoNotFailTheScrape(t *testing.T) {
	source := &fakeProxy{}
	for _, rack := range []string{"", "none", "a\xff", "a\xfe"} {
		source.snapshot.Brokers = append(source.snapshot.Brokers, proxy.BrokerStatus{Rack: rack, Live: true})
	}
	wantSeries(t, newServer(t, source, Options{}), `brokers{zone="none"} 2`, "brokers{zone=\"a\uFFFD\"} 2")
}

func TestRefusedReloadShowsUntilOneSucceeds(t *testing.T) {
	s := newServer(t, &fakeProxy{}, Options{})
	wantSeries(t, s, "last_reload_successful 1")
	s.RecordReload(errors.New("line 3"), nil)
	wantSeries(t, s, "last_reload_successful 0", `reloads_total{result="failure"} 1`)
	s.RecordReload(nil, []string{"listen"})
	wantInStatus(t, s, `"need_restart":["listen"]`)
	wantSeries(t, s, "last_reload_successful 1", `reloads_total{result="failure"} 1`, `reloads_total{result="success"} 1`)
}

func TestBypassShowsWhenItIsSafeToStop(t *testing.T) {
	source := &fakeProxy{snapshot: proxy.Snapshot{BrokerConnections: 2}}
	s := newServer(t, source, Options{})
	wantSeries(t, s, "safe_to_stop 0")
	wantInStatus(t, s, `"safe_to_stop":false`, `"broker_connections":2`)

	source.snapshot = proxy.Snapshot{SafeToStop: true, Totals: noTotals()}
	source.snapshot.Closes["bypass"] = 2
	wantSeries(t, s, "safe_to_stop 1", `connection_closes_total{reason="bypass"} 2`, `connection_closes_total{reason="shutdown"} 0`)
	wantInStatus(t, s, `"safe_to_stop":true`, `"bypass":2`)
}

func TestOddNamesStayTextInLabels(t *testing.T) {
	source := &fakeProxy{snapshot: proxy.Snapshot{Totals: noTotals()}}
	source.snapshot.By[proxy.ByGroup] = map[string]proxy.Named{}
	for _, name := range []string{"a\"} 1\nup{x=\"", "b\xff", "b\xfe"} {
		source.snapshot.By[proxy.ByGroup][name] = proxy.Named{Savings: proxy.Savings{Avoided: 3}}
	}
	wantSeries(t, newServer(t, source, Options{}),
		`group_avoided_bytes_total{basis="measured",group="a\"} 1\nup{x=\""} 3`, "group_avoided_bytes_total{basis=\"measured\",group=\"b\uFFFD\"} 6")
}
