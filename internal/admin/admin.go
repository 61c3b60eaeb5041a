// Package admin serves a proxy's HTTP side: Prometheus metrics, health checks,
// and the status page with its JSON API. All of it is read from snapshots, so
// none of it touches the data path.
//
//	web, err := admin.New(server, admin.Options{PricePerGB: admin.DefaultPricePerGB})
//	go web.Serve(ctx, listener)
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/proxy"
)

// The defaults of Options.
const (
	DefaultMetricsPath = "/metrics"
	DefaultHealthPath  = "/health"
	// DefaultPricePerGB is AWS's cent out of one zone and cent into the other.
	DefaultPricePerGB = 0.02
)

const (
	readyPath  = "/ready"
	statusPath = "/api/status"
	assetsPath = "/assets/"
)

// Source is the proxy that is reported on. *proxy.Server is one.
type Source interface {
	Snapshot() proxy.Snapshot
	Clients(within time.Duration) []proxy.ClientStatus
	Live() error
	Ready() error
}

// Options configure a Server.
type Options struct {
	// MetricsPath and HealthPath take their defaults if empty.
	MetricsPath, HealthPath string
	// ExposeStatus serves the status page and API, which name clients, to
	// everyone. Otherwise only this machine sees them.
	ExposeStatus bool
	// PricePerGB is the dollars that 2^30 bytes cost to cross one zone boundary.
	PricePerGB float64
	// Setup is held against the running proxy, for its findings.
	Setup   check.Setup
	Version string
	Logger  *zap.Logger
}

func (o Options) withDefaults() Options {
	o.MetricsPath = cmp.Or(o.MetricsPath, DefaultMetricsPath)
	o.HealthPath = cmp.Or(o.HealthPath, DefaultHealthPath)
	o.Logger = cmp.Or(o.Logger, zap.NewNop())
	return o
}

// Validate reports the first option that cannot work. New calls it.
func (o Options) Validate() error {
	o = o.withDefaults()
	if !(o.PricePerGB >= 0) || math.IsInf(o.PricePerGB, 0) {
		return fmt.Errorf("price-per-gb: %v is not a price: give dollars, such as %v", o.PricePerGB, DefaultPricePerGB)
	}
	for _, p := range []struct{ flag, path string }{{"http-metrics-path", o.MetricsPath}, {"http-health-path", o.HealthPath}} {
		if !path.IsAbs(p.path) || strings.ContainsAny(p.path, "?# ") {
			return fmt.Errorf("%s: %q must be a URL path that starts with /", p.flag, p.path)
		}
		if p.path == statusPath || strings.HasPrefix(p.path, assetsPath) {
			return fmt.Errorf("%s: %s belongs to the status page: choose another path", p.flag, p.path)
		}
	}
	if o.MetricsPath == o.HealthPath || o.MetricsPath == readyPath {
		return fmt.Errorf("http-metrics-path: %s belongs to a health check: choose another path", o.MetricsPath)
	}
	if o.HealthPath == readyPath {
		return fmt.Errorf("http-health-path: %s belongs to the readiness check: choose another path", readyPath)
	}
	return nil
}

// Server is the HTTP side of one proxy.
type Server struct {
	source  Source
	opts    Options
	reloads reloadLog
	history history
	ready   readiness
	// public holds what anyone may ask for, by exact path.
	public map[string]http.Handler
	status http.Handler
}

// New makes a Server. It binds nothing.
func New(source Source, opts Options) (*Server, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	s := &Server{source: source, opts: opts.withDefaults(), ready: readiness{last: errNoAnswerYet}}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		newCollector(s),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	s.public = map[string]http.Handler{
		s.opts.MetricsPath: promhttp.HandlerFor(registry, promhttp.HandlerOpts{
			ErrorLog:            zap.NewStdLog(s.opts.Logger),
			MaxRequestsInFlight: 8,
		}),
		s.opts.HealthPath: probe(source.Live),
		readyPath:         probe(source.Ready),
	}
	s.status = s.statusHandler()
	return s, nil
}

// RecordReload notes the outcome of one attempt to reload the settings, and those whose new values need a restart.
func (s *Server) RecordReload(err error, needRestart []string) {
	s.reloads.record(err, needRestart, time.Now())
}

// Serve answers requests on ln, and closes it. It returns nil once ctx ends.
func (s *Server) Serve(ctx context.Context, ln net.Listener) error {
	web := &http.Server{
		Handler:        s,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       zap.NewStdLog(s.opts.Logger),
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { web.Close() })
	go s.history.follow(ctx, s.source)
	if err := web.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving HTTP on %s: %w", ln.Addr(), err)
	}
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	switch public, ok := s.public[r.URL.Path]; {
	case ok:
		public.ServeHTTP(w, r)
	case s.opts.ExposeStatus || fromThisMachine(r):
		s.status.ServeHTTP(w, r)
	default:
		http.Error(w, fmt.Sprintf("Only %s, %s and %s are served here. The status page names clients: open it as "+
			"http://localhost:PORT on the proxy's machine or through a port forward, or start the proxy with --http-expose-status.",
			s.opts.MetricsPath, s.opts.HealthPath, readyPath), http.StatusForbidden)
	}
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, "OK")
	}
}
