package main

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zoneproxy/zoneproxy/internal/config"
	"github.com/zoneproxy/zoneproxy/routing"
)

func newResolveCommand() *cobra.Command {
	var (
		client routing.Client
		racks  []string
	)
	cmd := &cobra.Command{
		Use:   "resolve [flags] IP",
		Short: "Say which zone a client would be given, and why",
		Long: `Say which zone a client would be given, and why. The first word is the zone, or "none".
It connects to nothing and does not look at this host's addresses.`,
		Example: `  zoneproxy resolve --cidr-blocks 'use1-az1@10.0.0.0/19<>use1-az2@10.0.32.0/19' 10.0.33.7
  zoneproxy resolve --config zoneproxy.yaml --client-id 'app,diskless_az=use1-az1' 10.0.33.7`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return errors.New("resolve takes one argument, the client's IP address; quote rules that hold spaces")
			}
			client.Addr, err = parseClientAddress(args[0])
			return err
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().StringVar(&client.ID, "client-id", "", "The client's client.id")
	cmd.Flags().StringVar(&client.Rack, "rack", "", "The client's client.rack")
	cmd.Flags().StringVar(&client.User, "user", "", "The client's SASL user")
	cmd.Flags().StringSliceVar(&racks, "broker-racks", nil, "The brokers' racks, which a running proxy also knows as zones")
	flags := config.ZoneFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		zones, err := flags.Zones()
		if err != nil {
			return err
		}
		for _, warning := range zones.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), describeResolution(zones, client, racks))
		return err
	}
	return cmd
}

// parseClientAddress also takes an address as logs show it, with its port.
func parseClientAddress(text string) (netip.Addr, error) {
	text = strings.TrimSpace(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr(), nil
	}
	addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		return addr, fmt.Errorf("%q is not an IP address, such as 10.0.33.7 or fd00::7", text)
	}
	return addr, nil
}

func describeResolution(zones config.Zones, client routing.Client, racks []string) string {
	r := zones.Policy.Resolve(client, racks, zones.Backend.Dialect)
	why := zones.Policy.Explain(client, r)
	text := fmt.Sprintf("%s (source: %s): %s\n", r.Zone, r.Source, why)
	if r.Zone == "" {
		text = fmt.Sprintf("none (no source): %s\n", why)
	}
	switch {
	case r.Mode != routing.Steer:
		text += fmt.Sprintf("not steered: this client's mode is %s\n", r.Mode)
	case r.Via == routing.ViaHint:
		text += "hinted whatever its library: an override sets via=hint\n"
	case r.Via == routing.ViaRoute:
		text += "routed whatever its library: an override sets via=route\n"
	}
	if r.ShowsLocalRack() {
		text += fmt.Sprintf("sees the brokers of %s in the rack %s: an override sets local-rack\n", r.Zone, r.LocalRack)
	}
	return text
}
