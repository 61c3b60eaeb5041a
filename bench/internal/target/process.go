package target

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const startTimeout = 30 * time.Second

// Process is a started target. That of Direct spends nothing.
type Process struct {
	Bootstrap string

	target  Target
	brokers []string
	ports   ports
	cmd     *exec.Cmd
	log     bytes.Buffer
	exited  chan struct{}
}

// Pinned prepares a command that stays on one core and dies with the benchmark.
func Pinned(ctx context.Context, cpu int, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", strconv.Itoa(cpu)}, argv...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Start returns once the proxy listens.
func (t Target) Start(ctx context.Context, s Setup) (*Process, error) {
	p := &Process{Bootstrap: s.Brokers[0], target: t, brokers: s.Brokers, exited: make(chan struct{})}
	if !t.IsProxy() {
		return p, nil
	}
	var err error
	if p.ports, err = freePorts(len(s.Brokers)); err != nil {
		return nil, err
	}
	if p.Bootstrap = p.ports.broker(0); t.ownBootstrap {
		p.Bootstrap = p.ports.bootstrap()
	}
	argv, err := t.command(s, p.ports)
	if err != nil {
		return nil, err
	}
	p.cmd = Pinned(ctx, s.CPU, argv...)
	// A variable could change zoneproxy's settings.
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ZONEPROXY_") })
	p.cmd.Stdout, p.cmd.Stderr = &p.log, &p.log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // it is killed, or its log says why it ended
	}()
	if err := p.awaitListener(); err != nil {
		return nil, p.Stop(err)
	}
	return p, nil
}

func (p *Process) awaitListener() error {
	for giveUp := time.Now().Add(startTimeout); ; {
		conn, err := net.Dial("tcp", p.Bootstrap)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(giveUp) {
			return err
		}
		select {
		case <-p.exited:
			return errors.New("the proxy ended before it listened")
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// Stop kills the proxy. If cause is not nil, it is returned with the end of the proxy's log.
func (p *Process) Stop(cause error) error {
	if p.cmd == nil {
		return cause
	}
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.exited
	if log := bytes.TrimSpace(p.log.Bytes()); cause != nil && len(log) > 0 {
		return fmt.Errorf("%w\nthe proxy's log ends:\n%s", cause, log[max(0, len(log)-2000):])
	}
	return cause
}

// URL gives that of one of the proxy's pages.
func (p *Process) URL(path string) string { return "http://" + p.ports.http() + path }

// Route gives the address to dial for an advertised one. It never lets a
// client go round the proxy, nor leave loopback.
func (p *Process) Route(advertised string) (string, error) {
	switch i := slices.Index(p.brokers, advertised); {
	case i >= 0 && !p.target.IsProxy():
		return advertised, nil
	case i >= 0 && p.target.Opaque:
		return p.ports.broker(i), nil
	case i < 0 && !p.target.Opaque && strings.HasPrefix(advertised, loopback+":"):
		return advertised, nil
	default:
		return "", fmt.Errorf("%s is advertised, which is not the proxy on %s", advertised, loopback)
	}
}

// Usage is what a process has spent since it started.
type Usage struct {
	CPU time.Duration
	// Resident and Peak are bytes of memory, not counting the kernel's.
	Resident, Peak int
	// Private is the part of Resident that is not the pages of files, which processes share and the kernel can drop.
	Private int
}

// Usage reads the scheduler's own count of nanoseconds, which takes in all
// threads and leaves out time that other processes had the core.
func (p *Process) Usage() (Usage, error) {
	if p.cmd == nil {
		return Usage{}, nil
	}
	pid := p.cmd.Process.Pid
	// This is clock_getcpuclockid(3).
	const schedulerClock = 2
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &cpu); err != nil {
		return Usage{}, fmt.Errorf("reading the proxy's CPU time: %w", err)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	resident, residentErr := statusBytes(status, "VmRSS:")
	peak, peakErr := statusBytes(status, "VmHWM:")
	private, privateErr := statusBytes(status, "RssAnon:")
	return Usage{CPU: time.Duration(cpu.Nano()), Resident: resident, Peak: peak, Private: private}, errors.Join(err, residentErr, peakErr, privateErr)
}

func statusBytes(status []byte, field string) (int, error) {
	_, value, _ := strings.Cut(string(status), field)
	var kib int
	if _, err := fmt.Sscan(value, &kib); err != nil {
		return 0, fmt.Errorf("reading the proxy's %s %w", field, err)
	}
	return kib << 10, nil
}

// Profile records the proxy's stacks, the kernel's part too, until stop is called.
func (p *Process) Profile(ctx context.Context, file string) (stop func() error, err error) {
	// perf starts its command only once it records, so cat's echo says that it
	// has begun, and the end of cat's input ends it.
	perf := exec.CommandContext(ctx, "perf", "record", "--quiet", "--no-buildid", "--no-bpf-event", "-g", "-e", "cpu-clock",
		"-o", file, "-p", strconv.Itoa(p.cmd.Process.Pid), "--", "cat")
	perf.Stderr = os.Stderr
	in, inErr := perf.StdinPipe()
	out, outErr := perf.StdoutPipe()
	if err := errors.Join(inErr, outErr, perf.Start()); err != nil {
		return nil, err
	}
	stop = func() error { return errors.Join(in.Close(), perf.Wait()) }
	_, writeErr := in.Write([]byte{'\n'})
	_, readErr := out.Read(make([]byte, 1))
	if err := errors.Join(writeErr, readErr); err != nil {
		return nil, fmt.Errorf("perf did not start: %w", errors.Join(err, stop()))
	}
	return stop, nil
}
