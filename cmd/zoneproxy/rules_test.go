package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRulesAreReadBackAsWritten(t *testing.T) {
	const subnets = "../../internal/zonerules/testdata/subnets.json"
	for _, tc := range []struct{ rules, resolve, want string }{
		{subnets, "10.0.33.7 --config", "use1-az6"},
		{"-", "192.0.2.1 --rack us-east-1c --config", "use1-az1"},
		{"--racks name -", "2001:db8:0:1::9 --config", "us-east-1a"},
		{"-", "10.0.33.7 --cidr-blocks-file", "use1-az6"},
		{"-", "192.0.2.1 --rack us-east-1c --cidr-blocks-file", "use1-az1"},
		{"--plain -", "10.0.100.1 --cidr-blocks-file", "use1-az4"},
	} {
		input, err := os.ReadFile(subnets)
		if err != nil {
			t.Fatal(err)
		}
		cmd := program(t, strings.Fields("rules "+tc.rules)...)
		cmd.Stdin = strings.NewReader(string(input))
		written, err := cmd.Output()
		if err != nil {
			t.Fatalf("rules %s: %v", tc.rules, err)
		}
		file := saveFile(t, filepath.Join(t.TempDir(), "zones.yaml"), string(written))
		out, _ := program(t, append(strings.Fields("resolve "+tc.resolve), file)...).CombinedOutput()
		if !strings.HasPrefix(string(out), tc.want+" ") {
			t.Errorf("from\n%s\nresolve %s gives %s, want %s", written, tc.resolve, out, tc.want)
		}
	}
}
