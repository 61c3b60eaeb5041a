package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/internal/config"
	"github.com/zoneproxy/zoneproxy/internal/estimate"
	"github.com/zoneproxy/zoneproxy/internal/estimate/watch"
	"github.com/zoneproxy/zoneproxy/proxy"
	"github.com/zoneproxy/zoneproxy/routing"
)

type estimator struct {
	flags             *config.Flags
	duration, timeout time.Duration
	recordBytes       int
	asJSON, asCSV     bool
}

func newEstimateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "estimate [flags]",
		Short: "Work out the cross-zone bill and the saving, before any client moves",
		Long: `Watch the cluster's offsets, log sizes and consumer groups, and split its cross-zone bill into
replication, writes and reads, with what the proxy would save and who pays most. It needs no proxy,
changes nothing and reads no record. Ctrl-C ends it early, with the figures so far.

It takes the server's settings, of which it uses those for zones, the brokers' TLS and SASL, and the price.`,
		Example: `  zoneproxy estimate --upstream broker-1:9092
  zoneproxy estimate --upstream broker-1:9092 --cidr-blocks-file zones.txt --duration 10m --csv > bill.csv`,
	}
	e := estimator{flags: config.ServerFlags(cmd)}
	cmd.Flags().DurationVar(&e.duration, "duration", time.Minute, "How long to watch")
	cmd.Flags().BoolVar(&e.asJSON, "json", false, "Print the report as JSON")
	cmd.Flags().BoolVar(&e.asCSV, "csv", false, "Print every topic and group as CSV, and the notes on standard error")
	cmd.Flags().IntVar(&e.recordBytes, "record-bytes", 1024, "A record's size as stored, for when the brokers will not tell their logs' sizes")
	cmd.Flags().DurationVar(&e.timeout, "timeout", 30*time.Second, "How long a broker may take to answer")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return e.run(cmd) }
	return cmd
}

func (e *estimator) validate() error {
	switch {
	case e.asJSON && e.asCSV:
		return errors.New("--json and --csv are two forms of one report: choose one")
	case e.duration < time.Second:
		return fmt.Errorf("--duration: %v is too short to measure a rate: give 1s or more", e.duration)
	case e.timeout <= 0:
		return fmt.Errorf("--timeout: %v leaves no time for an answer", e.timeout)
	case e.recordBytes <= 0:
		return fmt.Errorf("--record-bytes: %d is not a size: give 1 or more", e.recordBytes)
	}
	return nil
}

func (e *estimator) run(cmd *cobra.Command) error {
	if err := e.validate(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cfg, cluster, err := e.connect(ctx)
	if err != nil {
		return err
	}
	findings, err := findingsOnTheBill(cfg.Proxy, cluster)
	if err != nil {
		return err
	}
	hideProgress := showProgress(cmd.ErrOrStderr(), e.duration)
	window, err := watch.Run(ctx, watch.Options{Brokers: cluster.Brokers, Dial: brokerDialer(cfg.Proxy), Duration: e.duration, Timeout: e.timeout})
	hideProgress()
	if err != nil {
		return err
	}
	return e.print(cmd, estimate.Bill(window, estimate.Options{
		Locate: locator(cfg.Proxy.Settings.Policy, cluster.Brokers), PricePerGB: cfg.Admin.PricePerGB, RecordBytes: float64(e.recordBytes), Findings: findings,
	}))
}

func (e *estimator) connect(ctx context.Context) (*config.Config, *check.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	cfg, err := e.flags.Load(ctx)
	if err != nil {
		return nil, nil, err
	}
	cluster, err := survey(ctx, cfg.Proxy, "")
	return cfg, cluster, err
}

func (e *estimator) print(cmd *cobra.Command, report estimate.Report) error {
	switch {
	case e.asJSON:
		return report.WriteJSON(cmd.OutOrStdout())
	case e.asCSV:
		fmt.Fprint(cmd.ErrOrStderr(), report.Warnings(), report.Notes())
		return report.WriteCSV(cmd.OutOrStdout())
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), report)
	return err
}

// findingsOnTheBill keeps the check's findings that would skew the figures, and fails where there could be no true ones.
func findingsOnTheBill(cfg proxy.Config, cluster *check.Cluster) (kept []check.Finding, err error) {
	const onlyKafka = "estimate prices replicated logs, as on Apache Kafka. Measure this cluster with `zoneproxy server --mode observe`"
	if name := cfg.Backend.Name; name != "" && name != "kafka" {
		return nil, fmt.Errorf("the backend is %s, but %s", name, onlyKafka)
	}
	for _, f := range check.Run(check.Setup{Proxy: cfg}, cluster) {
		switch {
		case f.Severity == check.Error && f.Code == check.WrongBackend:
			return nil, fmt.Errorf("%s\n%s", check.Printable(f.Problem), onlyKafka)
		case f.Severity == check.Error && (f.Code == check.BrokerWithoutRack || f.Code == check.NoFollowerReads):
			return nil, fmt.Errorf("%s %s", f.Problem, f.Fix)
		case slices.Contains([]check.Code{check.ShadowedBlock, check.ZoneMatchesNoRack, check.BrokerWithoutRack, check.SingleZone}, f.Code):
			kept = append(kept, f)
		}
	}
	return kept, nil
}

// brokerDialer connects to one broker as the check does to a seed.
func brokerDialer(cfg proxy.Config) func(context.Context, string) (check.Conn, error) {
	return func(ctx context.Context, address string) (check.Conn, error) {
		only := cfg
		only.Upstream, only.Mappings = []string{address}, nil
		return proxy.Probe(ctx, only)
	}
}

// locator places members as a proxy that steers would. This host's zone says nothing of theirs.
func locator(policy routing.Policy, brokers []check.Broker) func(watch.Member) estimate.Place {
	policy.Mode, policy.OwnZone = routing.Steer, ""
	var racks []string
	for _, b := range brokers {
		racks = append(racks, b.Rack)
	}
	return func(m watch.Member) estimate.Place {
		client := routing.Client{Addr: m.Addr, ID: m.ClientID, Rack: m.Rack}
		where := policy.Resolve(client, racks)
		return estimate.Place{Zone: where.Zone, OptedOut: where.Mode != routing.Steer, Kept: policy.KeptOnLeaders(client)}
	}
}
