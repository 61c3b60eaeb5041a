package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

// crowd has 150 dear clients that have ended, one that is steered well, and one that crosses a little.
func crowd() *fakeProxy {
	source := &fakeProxy{}
	client := func(id string, connections int, lately proxy.Sums) proxy.ClientStatus {
		return proxy.ClientStatus{ID: id, Connections: connections, Total: lately, Lately: lately, Span: 10 * time.Second, Last: time.Now().Add(-time.Minute)}
	}
	for i := range 150 {
		source.clients = append(source.clients, client(fmt.Sprintf("job-%03d", i), 0, proxy.Sums{Remaining: 1e9}))
	}
	source.clients = append(source.clients, client("Steered", 1, proxy.Sums{Saved: 5000}), client("crossing", 1, proxy.Sums{Remaining: 100}))
	return source
}

func listed(t *testing.T, query string) (ids []string, status Status) {
	t.Helper()
	if err := json.Unmarshal(onThisMachine().get(newServer(t, crowd(), Options{}), statusPath+query).Body.Bytes(), &status); err != nil {
		t.Fatal(err)
	}
	for _, c := range status.Clients {
		ids = append(ids, c.ID)
	}
	return ids, status
}

func TestClientsAreSearchedSortedAndPaged(t *testing.T) {
	for query, want := range map[string][]string{
		"?limit=3":                     {"crossing", "Steered", "job-000"},
		"?limit=2&sort=saved":          {"Steered", "crossing"},
		"?search=+STEER":               {"Steered"},
		"?search=job&offset=148":       {"job-148", "job-149"},
		"?offset=9223372036854775807":  nil,
		"?search=nobody&sort=way":      nil,
		"?sort=client_id&limit=2":      {"Steered", "crossing"},
		"?sort=zone&offset=1&limit=1&": {"crossing"},
	} {
		if got, _ := listed(t, query); !slices.Equal(got, want) {
			t.Errorf("%s gives %v, want %v", query, got, want)
		}
	}
}

func TestEndedClientsHaveTotalsAndNoRates(t *testing.T) {
	_, status := listed(t, "")
	if active := status.Clients[0]; status.ClientCount != 152 || len(status.Clients) != 100 || active.Ended || active.Remaining.BytesPerSecond != 10 {
		t.Errorf("%d of %d are listed, the first as %+v", len(status.Clients), status.ClientCount, active)
	}
	if ended := status.Clients[2]; !ended.Ended || ended.Remaining.BytesPerSecond != 0 || ended.Remaining.TotalBytes != 1e9 {
		t.Errorf("got %+v", ended)
	}
}

func TestBadClientQueryIsRefusedByName(t *testing.T) {
	for _, query := range []string{"sort=price", "offset=-1", "offset=x", "limit=1001"} {
		w := onThisMachine().get(newServer(t, &fakeProxy{}, Options{}), statusPath+"?"+query)
		if name, _, _ := strings.Cut(query, "="); w.Code != http.StatusBadRequest || !strings.HasPrefix(w.Body.String(), name+": ") {
			t.Errorf("%s gives %d: %s", query, w.Code, w.Body)
		}
	}
}

func TestProducersRemedyFitsIt(t *testing.T) {
	for want, change := range map[string]func(*proxy.ClientStatus){
		"only a current Java":       func(*proxy.ClientStatus) {},
		"list its topic":            func(c *proxy.ClientStatus) { c.Writes.Steerable = true },
		"listed as keyless already": func(c *proxy.ClientStatus) { c.Writes.Steerable, c.Writes.Listed = true, true },
		"It has `local-rack`":       func(c *proxy.ClientStatus) { c.Writes.Steerable, c.LocalRack = true, "local" },
	} {
		c := &proxy.ClientStatus{Reason: routing.LeaderWrite}
		if change(c); !strings.Contains(explainTo(c).Remedy, want) {
			t.Errorf("got %q, want %q", explainTo(c).Remedy, want)
		}
	}
}
