package proxy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zoneproxy/zoneproxy/proxy"
)

// childSeed names the variable that makes the test binary a proxy for that broker.
const childSeed = "ZONEPROXY_TEST_CHILD_SEED"

func TestMain(m *testing.M) {
	if seed := os.Getenv(childSeed); seed == "" {
		m.Run()
	} else if err := runChild(seed); err != nil {
		log.Fatal(err)
	}
}

// childOrder asks for a childReport, after doing what its fields say.
type childOrder struct {
	MaxFiles      uint64
	Collect, Stop bool
}

type childReport struct {
	// Addresses are those of the bootstrap port, and then of the brokers' ports.
	Addresses               []string
	Connections, Goroutines int
	// Memory is the heap and the stacks in use.
	Memory   uint64
	Failures map[string]uint64
}

// smallBuffers keeps a thousand stalled sockets from taking gigabytes of the kernel's memory.
func smallBuffers(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_SNDBUF, 32<<10)
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 32<<10)
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 8<<10)
	})
}

func dialSmall(ctx context.Context, address string) (net.Conn, error) {
	return (&net.Dialer{Control: smallBuffers}).DialContext(ctx, "tcp", address)
}

func runChild(seed string) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	cfg := baseConfig(seed)
	cfg.Settings.Policy.OwnZone, cfg.DialFunc = "az2", dialSmall
	var bound []string
	cfg.ListenFunc = func(string) (net.Listener, error) {
		listener, err := (&net.ListenConfig{Control: smallBuffers}).Listen(ctx, "tcp", local(0))
		if err == nil {
			bound = append(bound, listener.Addr().String())
		}
		return listener, err
	}
	server, err := proxy.New(cfg)
	if err != nil {
		return err
	}
	served := make(chan error)
	go func() { served <- server.Serve(ctx) }()
	orders, reports := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for order := (childOrder{}); err == nil && orders.Decode(&order) == nil; {
		switch {
		case order.MaxFiles > 0:
			err = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: order.MaxFiles, Max: order.MaxFiles})
		case order.Stop:
			stop()
			err = <-served
		case order.Collect:
			// The second collection empties the pools.
			runtime.GC()
			runtime.GC()
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		snap := server.Snapshot()
		_ = reports.Encode(childReport{bound, snap.OpenConnections, runtime.NumGoroutine(), memory.HeapInuse + memory.StackInuse, snap.Failures})
	}
	return err
}

// child is a proxy in a process of its own, where all that is counted is the proxy's.
type child struct {
	t         *testing.T
	pid       int
	addresses []string
	orders    *json.Encoder
	reports   *json.Decoder
}

func startChild(t *testing.T, brokers *scripted) *child {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), childSeed+"="+brokers.nodes[0].address, "GORACE=atexit_sleep_ms=0"), os.Stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		in.Close()
		must(t, cmd.Wait())
	})
	p := &child{t: t, pid: cmd.Process.Pid, orders: json.NewEncoder(in), reports: json.NewDecoder(out)}
	p.addresses = p.report().Addresses
	eventually(t, "the brokers are listed", func() bool { return len(brokers.matching(func(*call) bool { return true })) > 1 })
	c := p.dial()
	c.brokers()
	c.Close()
	p.awaitConnections(0)
	return p
}

func (p *child) do(order childOrder) (report childReport) {
	p.t.Helper()
	must(p.t, p.orders.Encode(order))
	must(p.t, p.reports.Decode(&report))
	return report
}

func (p *child) report() childReport { return p.do(childOrder{}) }

func (p *child) awaitConnections(n int) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%d connections are open", n), func() bool { return p.report().Connections == n })
}

func (p *child) dial() *client { return p.dialAt(p.addresses[0]) }

func (p *child) broker(id int32) *client { return p.dialAt(p.addresses[1+id]) }

func (p *child) dialAt(address string) *client {
	p.t.Helper()
	conn, err := dialSmall(p.t.Context(), address)
	must(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	must(p.t, conn.SetDeadline(time.Now().Add(patience)))
	return &client{Conn: conn, t: p.t, id: "app"}
}

// descriptors counts those of one kind, such as "socket" or "pipe".
func (p *child) descriptors(kind string) (n int) {
	dir := fmt.Sprintf("/proc/%d/fd/", p.pid)
	entries, err := os.ReadDir(dir)
	must(p.t, err)
	for _, entry := range entries {
		if target, _ := os.Readlink(dir + entry.Name()); strings.HasPrefix(target, kind) {
			n++
		}
	}
	return n
}
