package operator

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

func monitoringFile(name string) string {
	return filepath.Join(harness.RepositoryRoot(), "deploy", "monitoring", name)
}

// prometheus is the address of a running one.
type prometheus string

func startPrometheus(t *testing.T, jobs map[string][]*harness.Proxy) prometheus {
	config := fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n", monitoringFile("alerts.yaml"))
	for job, proxies := range jobs {
		config += fmt.Sprintf("  - job_name: %s\n    static_configs:\n", job)
		for _, proxy := range proxies {
			config += fmt.Sprintf("      - targets: [%q]\n", net.JoinHostPort(proxy.Host, "9080"))
		}
	}
	dir, address := t.TempDir(), net.JoinHostPort(harness.NewHost(t), "9090")
	harness.Command{Name: "prometheus", Args: []string{"prometheus",
		"--config.file", harness.WriteFile(t, filepath.Join(dir, "prometheus.yaml"), config),
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address,
	}}.Start(t)
	return prometheus(address)
}

// query gives the values that are numbers, and an error if there are none.
func (p prometheus) query(expr string) ([]float64, error) {
	resp, err := http.PostForm("http://"+string(p)+"/api/v1/query", url.Values{"query": {expr}})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil {
		return nil, err
	}
	var values []float64
	for _, series := range answer.Data.Result {
		if value, err := strconv.ParseFloat(strings.Trim(string(series.Value[1]), `"`), 64); err == nil && !math.IsNaN(value) {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("no data for %s %s", expr, answer.Error)
	}
	return values, nil
}

func (p prometheus) await(t *testing.T, expr string) (values []float64) {
	t.Helper()
	harness.Eventually(t, time.Minute, "querying Prometheus", func() (err error) {
		values, err = p.query(expr)
		return err
	})
	return values
}

// dashboardQueries gives each panel's queries, with Grafana's variables filled in.
func dashboardQueries(t *testing.T, job string, span time.Duration) map[string][]string {
	text, err := os.ReadFile(monitoringFile("dashboard.json"))
	harness.Must(t, "reading the dashboard", err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	harness.Must(t, "reading the dashboard", json.Unmarshal(text, &dashboard))
	seconds := fmt.Sprint(span.Seconds())
	variables := strings.NewReplacer("$job", job, "$__rate_interval", seconds+"s", "$__range_s", seconds, "$__range", seconds+"s")
	queries := map[string][]string{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], variables.Replace(target.Expr))
		}
	}
	return queries
}

func TestAlertRulesOnMadeUpSeries(t *testing.T) {
	harness.Command{Name: "promtool", Args: []string{"promtool", "test", "rules", monitoringFile("alerts_test.yaml")}}.Output(t)
}

func TestDashboardAndAlerts(t *testing.T) {
	cluster := harness.StartCluster(t, harness.ClusterOptions{})
	topic := cluster.CreateTopic(t, cluster.Spread(3)...)
	counting := []string{"--zone", string(home), "--count-by", "topic,group,user"}
	steering, observing := cluster.StartProxy(t, counting...), cluster.StartProxy(t, append(counting, "--mode", "observe")...)
	misplaced := cluster.StartProxy(t, "--zone", string(harness.ZoneB))
	misnamed := harness.StartProxy(t, harness.ProxyOptions{Flags: []string{"--upstream", cluster.Bootstrap()}, Config: "cidr-blocks: us-east-1a@127.0.0.0/8\n"})
	doomed := cluster.StartProxy(t)
	prom := startPrometheus(t, map[string][]*harness.Proxy{"sound": {steering, observing}, "misplaced": {misplaced}, "misnamed": {misnamed}, "doomed": {doomed}})

	// The alerts average over 15 minutes, and so need a rate well above their floor to notice soon.
	options := tenMegabytes()
	options.Limit, options.BatchSize = 0, 240
	cluster.FeedWith(t, topic, options)
	clients := map[*harness.Proxy]harness.Client{}
	for _, proxy := range []*harness.Proxy{steering, observing, misplaced, misnamed} {
		client := harness.NewClient(proxy.Bootstrap(), home, topic)
		client.Group = client.ID
		clients[proxy] = client
		harness.Consume(t, harness.FranzGo{}, clients[proxy])
	}
	cluster.Meter(clients[steering].ID).AwaitLocalReads(t, home, harness.Patience)
	prom.await(t, `count(zoneproxy_info) == 5`)
	doomed.Kill()
	misnamed.Reconfigure(t, "cidr-blocks: us-east-1a@127.0.0/8\n")

	t.Run("promtool accepts the metrics", func(t *testing.T) {
		ours := steering.Metrics(t).LinesWith("zoneproxy_")
		harness.Command{Name: "promtool", Args: []string{"promtool", "check", "metrics"}, Stdin: strings.NewReader(ours)}.Output(t)
	})

	t.Run("the dashboard", func(t *testing.T) {
		const span = 20 * time.Second
		meter := cluster.Meter(clients[observing].ID)
		meter.Reset()
		time.Sleep(span)
		crossed := crossings(meter.Reads(), home, home)
		queries := dashboardQueries(t, "sound", span)
		// The steered client saves what the observed one still pays.
		dollars := crossed / span.Seconds() * 730 * 3600 / (1 << 30) * 0.02
		for title, want := range map[string]float64{
			"Saved a month": dollars, "Still crossing a month": dollars, "Steering would save": dollars, "Cross-zone traffic cut": 0.5, "Proxies": 2,
			"Cost a month, by topic": dollars, "Cost a month, by group": dollars, "Cost a month, by user": dollars,
			"Saved a month, by topic": dollars, "Saved a month, by group": dollars, "Saved a month, by user": dollars,
		} {
			got := prom.await(t, queries[title][0])[0]
			t.Logf("%s: %.2f, and %.2f from the brokers' count", title, got, want)
			// Scrapes do not fall on the ends of the span.
			if math.Abs(got-want) > 0.1*want {
				t.Errorf("%s shows %.2f, want about %.2f", title, got, want)
			}
		}
		for _, exprs := range queries {
			for _, expr := range exprs {
				prom.await(t, expr)
			}
		}
	})

	t.Run("the recording rules", func(t *testing.T) {
		for _, by := range []string{"topic", "group", "user"} {
			prom.await(t, `job_`+by+`:zoneproxy_saved_dollars:month{job="sound"} > 0`)
			prom.await(t, `job_`+by+`:zoneproxy_remaining_dollars:month{job="sound"} > 0`)
		}
	})

	t.Run("the alerts", func(t *testing.T) {
		for alert, job := range map[string]string{
			"ZoneproxyNoZoneMatchesARack": "misnamed", "ZoneproxyReloadRefused": "misnamed", "ZoneproxyDown": "doomed",
			"ZoneproxyCostsMoreThanItSaves": "misplaced", "ZoneproxyTrafficNotSteered": "misplaced",
		} {
			prom.await(t, fmt.Sprintf(`ALERTS{alertname=%q, job=%q}`, alert, job))
		}
		prom.await(t, `absent(count_over_time(ALERTS{job="sound"}[1h]))`)
	})
}
