// Command bench compares zoneproxy with a direct connection, HAProxy and other
// Kafka proxies, and prints Markdown. It runs on Linux; docs/performance.md
// gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zoneproxy/zoneproxy/bench/internal/target"
)

// The targets' names.
const (
	direct          = "direct"
	zoneproxy       = "zoneproxy"
	baseline        = "baseline"
	haproxy         = "haproxy"
	kafkaProxy      = "kafka-proxy"
	tunedKafkaProxy = "kafka-proxy-tuned"
)

type options struct {
	rows, targets                            string
	duration, settle                         time.Duration
	repeats                                  int
	loadCPU, proxyCPU                        int
	zoneproxy, baseline, haproxy, kafkaProxy string
	peers                                    []target.Target
	profileDir                               string
	brokerLoad                               bool
}

// declareFlags gives options that flag.Parse fills.
func declareFlags() *options {
	o := new(options)
	flag.StringVar(&o.rows, "rows", "*", "comma-separated rows, groups of rows, or globs")
	flag.StringVar(&o.targets, "targets", "*", "comma-separated targets, or globs")
	flag.DurationVar(&o.duration, "duration", 400*time.Millisecond, "length of a sample, after a warm-up of a quarter of it")
	flag.DurationVar(&o.settle, "settle", time.Second, "how long idle connections rest before memory is read")
	flag.IntVar(&o.repeats, "repeats", 5, "samples of each row and target")
	flag.IntVar(&o.loadCPU, "load-cpu", 0, "the core of the clients and mock brokers")
	flag.IntVar(&o.proxyCPU, "proxy-cpu", 1, "the core of the proxy")
	flag.StringVar(&o.zoneproxy, zoneproxy, "", "zoneproxy's `binary` (default: built from the parent directory)")
	flag.StringVar(&o.baseline, baseline, "", "another zoneproxy `binary` to compare with")
	flag.StringVar(&o.haproxy, haproxy, "haproxy", "HAProxy's `binary`")
	flag.StringVar(&o.kafkaProxy, kafkaProxy, "", "grepplabs/kafka-proxy's `binary`, run both by default and tuned")
	flag.StringVar(&o.profileDir, "profile", "", "`directory` for a perf recording of zoneproxy on each row")
	flag.BoolVar(&o.brokerLoad, "broker-load", false, "count the requests and bytes at 30 and 200 brokers, in place of timing rows")
	flag.Func("peer", "another proxy, as `NAME=COMMAND` with {upstream}, {listen}, {broker-ports} and {http}; repeatable", func(value string) error {
		name, command, _ := strings.Cut(value, "=")
		if !strings.Contains(command, "{upstream}") || !strings.Contains(command, "{listen}") {
			return errors.New("write NAME=COMMAND, with {upstream} and {listen} in the command")
		}
		o.peers = append(o.peers, target.Peer(name, command))
		return nil
	})
	return o
}

// newRunner keeps its files in dir.
func newRunner(o options, dir string) (b *runner, err error) {
	switch {
	case o.repeats < 1 || o.duration <= 0:
		return nil, errors.New("repeats and duration must be above zero")
	case o.loadCPU == o.proxyCPU:
		return nil, errors.New("load-cpu and proxy-cpu must differ")
	}
	if o.profileDir != "" {
		if o.profileDir, err = filepath.Abs(o.profileDir); err != nil {
			return nil, err
		}
		if err := os.MkdirAll(o.profileDir, 0o750); err != nil {
			return nil, err
		}
	}
	cert, err := target.NewCertificate(dir)
	return &runner{options: o, dir: dir, cert: cert}, err
}

// chooseTargets builds zoneproxy if it is chosen and no binary was given.
func (b *runner) chooseTargets(ctx context.Context) ([]target.Target, error) {
	o := b.options
	binary := o.zoneproxy
	if binary == "" {
		// perf needs the binary after the run.
		binary = filepath.Join(cmp.Or(o.profileDir, b.dir), zoneproxy)
	}
	all := []target.Target{target.Direct(direct), target.Zoneproxy(zoneproxy, binary)}
	if o.baseline != "" {
		all = append(all, target.Zoneproxy(baseline, o.baseline))
	}
	all = append(all, target.HAProxy(haproxy, o.haproxy))
	if o.kafkaProxy != "" {
		all = append(all, target.TunedKafkaProxy(tunedKafkaProxy, o.kafkaProxy), target.KafkaProxy(kafkaProxy, o.kafkaProxy))
	}
	targets, err := choose(append(all, o.peers...), o.targets, func(t target.Target) []string { return []string{t.Name} })
	if err != nil {
		return nil, fmt.Errorf("targets: %w", err)
	}
	if o.zoneproxy == "" && hasZoneproxy(targets) {
		build := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", binary, "./cmd/zoneproxy")
		// So are releases built.
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building zoneproxy (run in bench/, or give -zoneproxy): %w\n%s", err, output)
		}
	}
	return targets, nil
}

func hasZoneproxy(targets []target.Target) bool {
	return slices.ContainsFunc(targets, func(t target.Target) bool { return t.Name == zoneproxy })
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	o := declareFlags()
	if flag.Parse(); flag.NArg() > 0 {
		return fmt.Errorf("%q is not a flag: see -help", flag.Arg(0))
	}
	rows, err := chooseRows(o.rows)
	if err != nil {
		return fmt.Errorf("rows: %w", err)
	}
	dir, err := os.MkdirTemp("", "zoneproxy-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b, err := newRunner(*o, dir)
	if err != nil {
		return err
	}
	targets, err := b.chooseTargets(ctx)
	if err != nil {
		return err
	}
	if !o.brokerLoad {
		return b.runAndPrint(ctx, rows, targets, b.sample)
	}
	if i := slices.IndexFunc(targets, func(t target.Target) bool { return t.Steers }); i >= 0 {
		return b.printBrokerLoad(ctx, targets[i])
	}
	return errors.New("broker-load needs zoneproxy or baseline among the targets")
}

// runAndPrint prints what it has even when it is interrupted.
func (b *runner) runAndPrint(ctx context.Context, rows []row, targets []target.Target, take sampler) error {
	machine, machineErr := describeMachine()
	othersBefore, othersErr := othersCPU()
	if err := errors.Join(machineErr, othersErr, pinSelf(b.loadCPU)); err != nil {
		return err
	}
	start := time.Now()
	res := b.run(ctx, rows, targets, take)
	if hasZoneproxy(targets) && slices.ContainsFunc(rows, func(r row) bool { return r.group == groupRules }) {
		var err error
		if res.lookup, err = measureLookup(); err != nil {
			return err
		}
	}
	elapsed := time.Since(start)
	othersAfter, err := othersCPU()
	if err != nil {
		return err
	}
	fmt.Printf("%s. Medians of %d samples, ± half their range; means are geometric. The run took %s, in which other work used %.2f cores.\n%s",
		machine, b.repeats, elapsed.Round(time.Second), max(0, (othersAfter-othersBefore).Seconds()/elapsed.Seconds()), res.markdown())
	if len(res.failures) > 0 {
		return fmt.Errorf("%d measurements failed", len(res.failures))
	}
	if ctx.Err() != nil {
		return errors.New("interrupted: the figures have fewer samples than stated")
	}
	return nil
}
