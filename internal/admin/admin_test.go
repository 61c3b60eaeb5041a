package admin

import (
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
)

type fakeProxy struct {
	snapshot    proxy.Snapshot
	clients     []proxy.ClientStatus
	live, ready error
}

func (p *fakeProxy) Snapshot() proxy.Snapshot                   { return p.snapshot }
func (p *fakeProxy) Clients(time.Duration) []proxy.ClientStatus { return slices.Clone(p.clients) }
func (p *fakeProxy) Live() error                                { return p.live }
func (p *fakeProxy) Ready() error                               { return p.ready }

func newServer(t *testing.T, source Source, opts Options) *Server {
	t.Helper()
	s, err := New(source, opts)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// caller is where a request comes from and goes to.
type caller struct{ remote, local, host, header string }

func onThisMachine() caller { return caller{"127.0.0.1:5000", "127.0.0.1:9080", "localhost:9080", ""} }

func (c caller) get(s *Server, path string) *httptest.ResponseRecorder {
	local := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.local))
	r := httptest.NewRequestWithContext(context.WithValue(context.Background(), http.LocalAddrContextKey, local), http.MethodGet, path, nil)
	r.RemoteAddr, r.Host = c.remote, c.host
	if c.header != "" {
		r.Header.Set(c.header, "192.0.2.7")
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func TestOnlyThisMachineSeesClientNames(t *testing.T) {
	source := &fakeProxy{snapshot: busySnapshot(time.Now()), clients: []proxy.ClientStatus{{ID: "billing", Connections: 1}}}
	closed, exposed := newServer(t, source, Options{}), newServer(t, source, Options{ExposeStatus: true})
	for name, tc := range map[string]struct {
		caller
		allowed bool
	}{
		"localhost":                {onThisMachine(), true},
		"IPv6":                     {caller{"[::1]:5000", "[::1]:9080", "[::1]:9080", ""}, true},
		"a forwarded port":         {caller{"127.0.0.1:5000", "127.0.0.1:9080", "127.0.0.1:8080", ""}, true},
		"another host":             {caller{"10.0.0.9:5000", "10.0.0.2:9080", "10.0.0.2:9080", ""}, false},
		"another host, lying":      {caller{"10.0.0.9:5000", "10.0.0.2:9080", "localhost", ""}, false},
		"through a service mesh":   {caller{"127.0.0.6:5000", "10.0.0.2:9080", "localhost", ""}, false},
		"through a reverse proxy":  {caller{"127.0.0.1:5000", "127.0.0.1:9080", "localhost", "X-Forwarded-For"}, false},
		"a rebound name":           {caller{"127.0.0.1:5000", "127.0.0.1:9080", "site.example:9080", ""}, false},
		"a name that starts right": {caller{"127.0.0.1:5000", "127.0.0.1:9080", "localhost.site.example", ""}, false},
	} {
		t.Run(name, func(t *testing.T) {
			for _, path := range []string{"/", "/api/status", "/assets/main.js"} {
				if w := tc.get(closed, path); (w.Code == http.StatusOK) != tc.allowed || !tc.allowed && !strings.Contains(w.Body.String(), "--http-expose-status") {
					t.Errorf("%s gives %d: %.80s", path, w.Code, w.Body)
				}
				if w := tc.get(exposed, path); w.Code != http.StatusOK {
					t.Errorf("exposed, %s gives %d", path, w.Code)
				}
			}
			for _, path := range []string{"/metrics", "/health", "/ready"} {
				if w := tc.get(closed, path); w.Code != http.StatusOK || strings.Contains(w.Body.String(), "billing") {
					t.Errorf("%s gives %d, or names a client", path, w.Code)
				}
			}
		})
	}
}

func TestLivenessAndReadinessFailApart(t *testing.T) {
	source := &fakeProxy{ready: errors.New("no broker answers")}
	s := newServer(t, source, Options{HealthPath: "/healthz", MetricsPath: "/stats"})
	for path, want := range map[string]int{"/healthz": 200, "/ready": 503, "/stats": 200, "/health": 404, "/metrics": 404} {
		if w := onThisMachine().get(s, path); w.Code != want {
			t.Errorf("%s gives %d, want %d", path, w.Code, want)
		}
	}
	source.live = errors.New("stuck")
	if w := onThisMachine().get(s, "/healthz"); w.Code != http.StatusServiceUnavailable || !strings.Contains(w.Body.String(), "stuck") {
		t.Errorf("a stuck proxy gives %d: %s", w.Code, w.Body)
	}
}

func TestBadOptionsNameTheirFlag(t *testing.T) {
	for _, tc := range []struct {
		flag string
		opts Options
	}{
		{"price-per-gb", Options{PricePerGB: -1}},
		{"price-per-gb", Options{PricePerGB: math.NaN()}},
		{"http-metrics-path", Options{MetricsPath: "metrics"}},
		{"http-metrics-path", Options{MetricsPath: "/health"}},
		{"http-health-path", Options{HealthPath: "/ready"}},
		{"http-health-path", Options{HealthPath: "/api/status"}},
	} {
		if _, err := New(&fakeProxy{}, tc.opts); err == nil || !strings.HasPrefix(err.Error(), tc.flag) {
			t.Errorf("%+v gives %v", tc.opts, err)
		}
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s, served := newServer(t, &fakeProxy{}, Options{}), make(chan error)
	go func() { served <- s.Serve(ctx, ln) }()
	resp, err := http.Get("http://" + ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	if resp.StatusCode != http.StatusOK || !strings.Contains(resp.Header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the page gives %d with headers %v", resp.StatusCode, resp.Header)
	}
	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
}
