package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

const proxyHTTPPort = 9080

var runStarted = time.Now()

// ProxyBinary returns ZONEPROXY_BIN, or else builds this checkout, once per run.
func ProxyBinary(t testing.TB) string {
	t.Helper()
	if binary := os.Getenv("ZONEPROXY_BIN"); binary != "" {
		return binary
	}
	binary, unlock := lockCache(t, "zoneproxy", []string{RepositoryRoot()})
	defer unlock()
	if built, err := os.Stat(binary); err != nil || built.ModTime().Before(runStarted) {
		Command{Name: "go-build", Args: []string{"go", "build", "-C", RepositoryRoot(), "-o", binary, "./cmd/zoneproxy"}}.Output(t)
	}
	return binary
}

// ProxyOptions say how to run `zoneproxy server`.
type ProxyOptions struct {
	Place          // default: a loopback address of its own
	Flags []string // follow --listen HOST:9092 and --http-listen-address HOST:9080
	// Config, if given, is written to Proxy.ConfigPath and passed as --config.
	Config string
	Env    []string
	Dial   DialFunc // how the harness reaches the HTTP port
	NoWait bool     // do not wait for /ready
}

// A Proxy is a zoneproxy server. Process is its current run.
type Proxy struct {
	*Process
	Host       string
	ConfigPath string

	owner   testing.TB
	command Command
	noWait  bool
	http    *http.Client
}

// StartProxy runs a proxy in front of the cluster, with ZoneRules and any further flags.
func (c *Cluster) StartProxy(t testing.TB, flags ...string) *Proxy {
	t.Helper()
	return StartProxy(t, ProxyOptions{Flags: append([]string{"--upstream", c.Bootstrap(), "--cidr-blocks", ZoneRules}, flags...)})
}

// StartProxy runs a proxy and waits until it is ready.
func StartProxy(t testing.TB, options ProxyOptions) *Proxy {
	t.Helper()
	if options.Host == "" {
		options.Host = NewHost(t)
	}
	transport := &http.Transport{DialContext: options.Dial.or(&net.Dialer{}), DisableKeepAlives: true}
	p := &Proxy{Host: options.Host, owner: t, noWait: options.NoWait, http: &http.Client{Transport: transport, Timeout: 10 * time.Second}}
	args := []string{ProxyBinary(t), "server", "--listen", p.Bootstrap(), "--http-listen-address", hostPort(p.Host, proxyHTTPPort)}
	if options.Config != "" {
		p.ConfigPath = WriteFile(t, filepath.Join(t.TempDir(), "zoneproxy.yaml"), options.Config)
		args = append(args, "--config", p.ConfigPath)
	}
	p.command = Command{Name: "zoneproxy", Args: options.command(slices.Concat(args, options.Flags)), Env: options.Env}
	p.Start(t)
	return p
}

// Start runs a stopped or killed proxy again, on the same address.
func (p *Proxy) Start(t testing.TB) {
	t.Helper()
	var err error
	p.Process, err = p.command.start(p.owner)
	Must(t, "starting the proxy", err)
	if !p.noWait {
		p.await(t, func() error {
			_, err := p.Get(t.Context(), "/ready")
			return err
		})
	}
}

// Bootstrap is the address to give clients.
func (p *Proxy) Bootstrap() string { return hostPort(p.Host, clientPort) }

// Reconfigure replaces the config file in one step. The proxy notices by itself.
func (p *Proxy) Reconfigure(t testing.TB, config string) {
	t.Helper()
	Must(t, "replacing the config", os.Rename(WriteFile(t, p.ConfigPath+".new", config), p.ConfigPath))
}

// Reload is Reconfigure for several proxies, and waits until each has applied the config.
func Reload(t testing.TB, config string, proxies ...*Proxy) {
	t.Helper()
	reloads := func(p *Proxy) float64 { return p.Metrics(t).Sum(t, "reloads_total", Label("result", "success")) }
	before := map[*Proxy]float64{}
	for _, p := range proxies {
		before[p] = reloads(p)
		p.Reconfigure(t, config)
	}
	Eventually(t, Patience, "the proxies reload", func() error {
		if i := slices.IndexFunc(proxies, func(p *Proxy) bool { return reloads(p) == before[p] }); i >= 0 {
			return fmt.Errorf("%s has not", proxies[i].Host)
		}
		return nil
	})
}

// AwaitSafeToStop waits until a proxy in bypass says that its clients have left.
func (p *Proxy) AwaitSafeToStop(t testing.TB) {
	t.Helper()
	Eventually(t, Patience, "the proxy is safe to stop", func() error {
		metrics, err := p.Get(t.Context(), "/metrics")
		if err == nil && !strings.Contains(metrics, "\nzoneproxy_safe_to_stop 1\n") {
			return errors.New("it says that it is not")
		}
		return err
	})
}

// Get returns the body of one of the proxy's HTTP pages, and an error unless the status is 200.
func (p *Proxy) Get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+hostPort(p.Host, proxyHTTPPort)+path, nil)
	if err != nil {
		return "", err
	}
	response, err := p.http.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

// RepositoryRoot is the directory of the checkout.
func RepositoryRoot() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(thisFile, "..", "..", "..")
}
