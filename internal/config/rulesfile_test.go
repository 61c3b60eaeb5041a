package config

import (
	"path/filepath"
	"strings"
	"testing"
)

const printedRules = "cidr-blocks: |\n  az1@10.0.0.0/19\n  az2@10.0.32.0/19\nzone-alias:\n  east-a: az1\n"

func rulesFileFlag(t *testing.T, text string) string {
	return " --cidr-blocks-file " + write(t, filepath.Join(t.TempDir(), "zones.yaml"), text)
}

func TestRulesFileGivesItsBlocksAndAliases(t *testing.T) {
	for name, text := range map[string]string{
		"as printed":    printedRules,
		"from Windows":  "\ufeff" + strings.ReplaceAll(printedRules, "\n", "\r\n"),
		"aliases first": "---\n# VPC\nzone-alias: {east-a: az1}\ncidr-blocks: {az1: [10.0.0.0/19], az2: [10.0.32.0/19]}",
		"as JSON":       `{"cidr-blocks": "az1@10.0.0.0/19\naz2@10.0.32.0/19", "zone-alias": {"east-a": "az1"}}`,
	} {
		policy := input{args: seed + "--zone-alias east-b=az2" + rulesFileFlag(t, text)}.mustLoad(t).Proxy.Settings.Policy
		wantEqual(t, name, policy.Rules.Zones(), []string{"az1", "az2"})
		wantEqual(t, name, policy.Aliases, map[string]string{"east-a": "az1", "east-b": "az2"})
	}
}

func TestBadRulesFileIsRefusedWithItsLine(t *testing.T) {
	for want, args := range map[string]string{
		`zones.yaml:3: cidr-blocks: zone "az2", block 1`:                rulesFileFlag(t, strings.Replace(printedRules, "10.0.32.0", "10.0.32", 1)),
		"zones.yaml:6: mode: a rules file holds only":                   rulesFileFlag(t, printedRules+"mode: bypass\n"),
		"zones.yaml:6: cidr-blocks: it is also set on line 1":           rulesFileFlag(t, printedRules+printedRules),
		"zones.yaml:5: zone-alias: east-a is given as both az2 and az1": "--zone-alias east-a=az2" + rulesFileFlag(t, printedRules),
		"zones.yaml: az1 leads to az2, which is an alias too":           rulesFileFlag(t, printedRules+"  az1: az2\n  az2: az3\n"),
	} {
		input{args: seed + args}.wantRefused(t, want)
	}
}

func TestRulesFileReloadsItsAliases(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "zones.yaml"), printedRules)
	watch(t, "--cidr-blocks-file "+path, func(w *watcher) {
		write(w.t, path, strings.Replace(printedRules, "east-a: az1", "east-bb: az2", 1))
		policy := w.settle("")[0].Policy
		wantEqual(w.t, "aliases", policy.Aliases, map[string]string{"east-bb": "az2"})
		wantEqual(w.t, "blocks", len(policy.Rules.Blocks()), 2)
	})
}
