// Command zoneproxy is a Kafka proxy that keeps clients' traffic in their own
// availability zone.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zoneproxy/zoneproxy/internal/config"
)

// version is set by a release build, with -ldflags "-X main.version=...".
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// exitCoder is an error that chooses the exit code. Any other error gives 1.
type exitCoder interface {
	error
	ExitCode() int
}

func main() {
	err := newRootCommand().Execute()
	if err == nil {
		return
	}
	for line := range strings.Lines(strings.TrimRight(err.Error(), "\n")) {
		fmt.Fprintln(os.Stderr, "zoneproxy:", strings.TrimSuffix(line, "\n"))
	}
	if coder, ok := errors.AsType[exitCoder](err); ok {
		os.Exit(coder.ExitCode())
	}
	os.Exit(1)
}

func newRootCommand() *cobra.Command {
	versionLine := fmt.Sprintf("zoneproxy %s (%s %s/%s)\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	root := &cobra.Command{
		Use:   "zoneproxy",
		Short: "A Kafka proxy that keeps traffic in its availability zone",
		Long: `zoneproxy works out each Kafka client's availability zone and steers it to
brokers in that zone. Clients change only their bootstrap address.`,
		Example: `  zoneproxy demo
  zoneproxy estimate --upstream broker-1:9092
  zoneproxy check  --upstream broker-1:9092 --cidr-blocks-file zones.txt
  zoneproxy server --upstream broker-1:9092 --cidr-blocks-file zones.txt`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate(versionLine)
	root.SetFlagErrorFunc(config.ExplainFlagError)
	root.AddCommand(
		newDemoCommand(),
		newEstimateCommand(),
		newServerCommand(),
		newCheckCommand(),
		newRulesCommand(),
		newResolveCommand(),
		&cobra.Command{
			Use:   "version",
			Short: "Print the version",
			Args:  cobra.NoArgs,
			Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprint(cmd.OutOrStdout(), versionLine) },
		},
	)
	return root
}
