package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zoneproxy/zoneproxy/internal/zonerules"
)

func newRulesCommand() *cobra.Command {
	var (
		racks string
		plain bool
	)
	cmd := &cobra.Command{
		Use:   "rules [flags] FILE",
		Short: "Write zone rules from AWS subnets or Kubernetes nodes",
		Long: `Write zone rules and aliases, for --config or --cidr-blocks-file, from the JSON of
"aws ec2 describe-subnets" or "kubectl get nodes -o json". A FILE of - is standard input.`,
		Example: `  aws ec2 describe-subnets --filters Name=vpc-id,Values=vpc-0a1 --output json | zoneproxy rules - > zoneproxy.yaml
  kubectl get nodes -o json | zoneproxy rules --racks name - > zones.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("rules takes one argument: a JSON file of subnets or nodes, or - for standard input")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&racks, "racks", string(zonerules.Auto),
		"What the brokers' racks are: id (use1-az4, as on MSK), name (us-east-1a, as with Strimzi), or auto for ids where the input has them")
	cmd.Flags().BoolVar(&plain, "plain", false, "Write only the rules, one zone a line, with no aliases")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rules, err := readRules(args[0], cmd.InOrStdin(), zonerules.Naming(racks))
		if err != nil {
			return err
		}
		for _, warning := range rules.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
		}
		if !plain {
			return rules.WriteConfig(cmd.OutOrStdout())
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(rules.Lines(), "\n"))
		return err
	}
	return cmd
}

func readRules(path string, stdin io.Reader, naming zonerules.Naming) (zonerules.Rules, error) {
	if path == "-" {
		return zonerules.Read(stdin, naming)
	}
	file, err := os.Open(path)
	if err != nil {
		return zonerules.Rules{}, err
	}
	defer file.Close()
	rules, err := zonerules.Read(file, naming)
	if err != nil {
		return rules, fmt.Errorf("%s: %w", path, err)
	}
	return rules, nil
}
