package admin

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

func repositoryFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// tableRows gives the rows of the table whose first column has this title.
func tableRows(t *testing.T, page, title string) string {
	t.Helper()
	_, table, _ := strings.Cut(repositoryFile(t, "docs/"+page), "\n| "+title+" |")
	table, _, _ = strings.Cut(table, "\n\n")
	return table
}

func sameSet(t *testing.T, what string, documented, actual []string) {
	t.Helper()
	slices.Sort(documented)
	slices.Sort(actual)
	if len(actual) == 0 || !slices.Equal(documented, actual) {
		t.Errorf("%s: the docs have\n%s\nbut there are\n%s", what, strings.Join(documented, "\n"), strings.Join(actual, "\n"))
	}
}

func names[V uint64 | proxy.Histogram](counts map[string]V) []string {
	return slices.Collect(maps.Keys(counts))
}

func TestMetricsReferenceIsTrue(t *testing.T) {
	actual := []string{"`zoneproxy_request_duration_seconds` | histogram | `kind`"}
	scrape := onThisMachine().get(newServer(t, &fakeProxy{snapshot: busySnapshot(time.Now())}, servingExpired()), "/metrics").Body.String()
	for _, f := range families() {
		row := fmt.Sprintf("`zoneproxy_%s` | %s |", f.name, submatches(`# TYPE zoneproxy_`+f.name+` (\w+)`, scrape)[0])
		if len(f.labels) > 0 {
			row += " `" + strings.Join(slices.Sorted(slices.Values(f.labels)), "`, `") + "`"
		}
		actual = append(actual, row)
	}
	rows := tableRows(t, "metrics.md", "Metric")
	sameSet(t, "metrics", submatches("(?m)^\\| (`\\w+` \\| \\w+ \\|[^|]*?) \\|", rows), actual)
	for _, value := range slices.Concat(names(noTotals().ZoneSources), names(noTotals().Latency)) {
		if !strings.Contains(rows, "`"+value+"`") {
			t.Errorf("the label value %s is not documented", value)
		}
	}
}

func TestDocsListEveryName(t *testing.T) {
	var codes, reasons []string
	for reason := routing.Local + 1; reason < routing.NumReasons; reason++ {
		reasons = append(reasons, reason.String())
	}
	for _, code := range check.Codes() {
		codes = append(codes, string(code))
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(onThisMachine().get(newServer(t, &fakeProxy{}, Options{}), statusPath).Body.Bytes(), &fields); err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct {
		page, title string
		actual      []string
	}{
		{"metrics.md", "Event", names(noTotals().Events)},
		{"metrics.md", "Close", names(noTotals().Closes)},
		{"troubleshooting.md", "Cause", names(noTotals().Failures)},
		{"troubleshooting.md", "Reason", reasons},
		{"troubleshooting.md", "Code", codes},
		{"troubleshooting.md", "Alert", submatches(`- alert: (\w+)`, repositoryFile(t, "deploy/monitoring/alerts.yaml"))},
		{"status-page.md", "Field", slices.Collect(maps.Keys(fields))},
	} {
		firstColumn := strings.Join(submatches(`(?m)^\| ([^|]*)`, tableRows(t, tc.page, tc.title)), "")
		sameSet(t, tc.page+", "+tc.title, submatches("`(\\w+)`", firstColumn), tc.actual)
	}
}

func TestQueriesNameOnlySeriesThatExist(t *testing.T) {
	scrape := onThisMachine().get(newServer(t, &fakeProxy{snapshot: busySnapshot(time.Now())}, servingExpired()), "/metrics").Body.String()
	for _, path := range []string{"deploy/monitoring/alerts.yaml", "deploy/monitoring/dashboard.json", "docs/metrics.md", "docs/troubleshooting.md"} {
		text := repositoryFile(t, path)
		wanted := submatches(`[^:](zoneproxy_\w+)`, text)
		for _, values := range submatches(`(?:reason|cause|event)=~?\\?"([\w|]+)`, text) {
			for value := range strings.SplitSeq(values, "|") {
				wanted = append(wanted, `"`+value+`"`)
			}
		}
		for _, name := range wanted {
			if !regexp.MustCompile(name + `[ {}]`).MatchString(scrape) {
				t.Errorf("%s uses %s, which no scrape has", path, name)
			}
		}
	}
}
