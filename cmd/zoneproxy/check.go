package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/zoneproxy/zoneproxy/internal/check"
	"github.com/zoneproxy/zoneproxy/internal/config"
	"github.com/zoneproxy/zoneproxy/proxy"
)

// checkFailed ends a check whose findings have been printed.
type checkFailed struct{}

func (checkFailed) Error() string { return "" }
func (checkFailed) ExitCode() int { return 1 }

// uncheckedError ends a check that could not be made.
type uncheckedError struct{ error }

func (uncheckedError) ExitCode() int { return 2 }

func unchecked(err error) error {
	if err == nil {
		return nil
	}
	return uncheckedError{err}
}

type checker struct {
	flags           *config.Flags
	verdict         check.Verdict
	asJSON, offline bool
	timeout         time.Duration
}

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [flags]",
		Short: "Find the settings that would cost money, before they do",
		Long: `Hold the server's settings against the cluster, and report what would cost money or fail, each
with its fix. It binds no port and changes nothing.

The exit code is 0 if there are no errors, 1 if there are, and 2 if the check could not be made.`,
		Example: `  zoneproxy check --upstream broker-1:9092 --cidr-blocks-file zones.txt
  zoneproxy check --config zoneproxy.yaml --strict --ignore unbalanced_zones --json
  zoneproxy check --config zoneproxy.yaml --offline`,
	}
	c := checker{flags: config.ServerFlags(cmd)}
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "Print the report as JSON")
	cmd.Flags().BoolVar(&c.offline, "offline", false, "Check the settings alone, without the cluster")
	cmd.Flags().BoolVar(&c.verdict.Strict, "strict", false, "Fail on warnings too")
	cmd.Flags().StringSliceVar(&c.verdict.Ignore, "ignore", nil, "Leave out the findings with these `CODES`")
	cmd.Flags().DurationVar(&c.timeout, "timeout", 30*time.Second, "How long the cluster may take to answer")

	checkArguments, explainFlag := cmd.Args, cmd.FlagErrorFunc()
	cmd.Args = func(cmd *cobra.Command, args []string) error { return unchecked(checkArguments(cmd, args)) }
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return unchecked(explainFlag(cmd, err)) })
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.run(cmd) }
	return cmd
}

func (c *checker) run(cmd *cobra.Command) error {
	report, err := c.report(cmd.Context())
	if err != nil {
		report.OK, report.Error = false, err.Error()
	}
	if c.asJSON {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = cmp.Or(err, encoder.Encode(report))
	} else if err == nil || len(report.Findings) > 0 {
		fmt.Fprint(cmd.OutOrStdout(), report)
	}
	if err == nil && !report.OK {
		return checkFailed{}
	}
	return unchecked(err)
}

// report gives what could be checked, even with an error.
func (c *checker) report(ctx context.Context) (check.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	cfg, err := c.flags.Load(ctx)
	if err = errors.Join(c.verdict.Validate(), err); err != nil {
		return c.verdict.Report(nil, nil), err
	}
	var cluster *check.Cluster
	if !c.offline {
		cluster, err = survey(ctx, cfg.Proxy, "; --offline checks the settings alone")
	}
	return c.verdict.Report(check.Run(cfg.Admin.Setup, cluster), cluster), err
}

// survey ends its advice with ifUnreachable when no seed answers.
func survey(ctx context.Context, cfg proxy.Config, ifUnreachable string) (*check.Cluster, error) {
	conn, err := proxy.Probe(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("%w\ncheck --upstream, and whether the brokers want --tls-enable%s", err, ifUnreachable)
	}
	// The seed that answered goes first, so that dead ones do not use up a question's time.
	cfg.Upstream = append([]string{conn.Address()}, cfg.Upstream...)
	cluster, err := check.Survey(ctx, conn, func(ctx context.Context) (check.Conn, error) { return proxy.Probe(ctx, cfg) })
	if err != nil && cfg.SASL == nil && ctx.Err() == nil && !errors.Is(err, check.ErrNoBrokers) {
		return nil, fmt.Errorf("%w\nif the brokers want SASL, give the check a login of its own: "+
			"--sasl-enable with --sasl-method and its credentials, and --allow-from 127.0.0.1 if --listen is not loopback", err)
	}
	return cluster, err
}
