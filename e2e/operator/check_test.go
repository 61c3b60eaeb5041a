package operator

import (
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

func TestCheck(t *testing.T) {
	const saslPort = 9094
	cluster := harness.StartCluster(t, harness.ClusterOptions{
		NodeIDs:   []int32{1, 2, 1001},
		Listeners: []harness.Listener{{Name: "LOGIN", Protocol: "SASL_PLAINTEXT", Port: saslPort}},
		Properties: harness.Properties{
			"sasl.enabled.mechanisms":                    "PLAIN",
			"listener.name.login.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required user_operator="secret";`,
		},
	})
	cluster.CreateNamedTopic(t, "profiles", harness.Properties{"cleanup.policy": "compact"}, cluster.Spread(3)...)
	const rules = "use1-az1@10.0.0.0/19<>use1-az2@10.0.32.0/19<>use1-az3@10.0.64.0/19"
	login := []string{"--sasl-enable", "--sasl-method", "PLAIN", "--sasl-username", "operator", "--sasl-password"}

	expect := func(name string, wantExit int, wantCodes, mention string, flags ...string) {
		t.Run(name, func(t *testing.T) {
			args := append([]string{"check", "--json"}, flags...)
			for flag, usual := range map[string]string{"--upstream": cluster.Bootstrap(), "--cidr-blocks": rules} {
				if !slices.Contains(flags, flag) {
					args = append(args, flag, usual)
				}
			}
			command := exec.CommandContext(t.Context(), harness.ProxyBinary(t), args...)
			out, err := command.Output()
			if _, exited := errors.AsType[*exec.ExitError](err); !exited {
				harness.Must(t, "running check", err)
			}
			var report struct {
				OK       bool
				Findings []struct{ Code string }
			}
			harness.Must(t, "reading "+string(out), json.Unmarshal(out, &report))
			var codes []string
			for _, f := range report.Findings {
				codes = append(codes, f.Code)
			}
			exit := command.ProcessState.ExitCode()
			if exit != wantExit || report.OK != (exit == 0) || strings.Join(codes, " ") != wantCodes || !strings.Contains(string(out), mention) {
				t.Errorf("exit code %d, with %s\nwant %d, %q and %q", exit, out, wantExit, wantCodes, mention)
			}
		})
	}
	expect("sound", 0, "", `"rack": "use1-az3"`)
	expect("zone names", 1, "zone_matches_no_rack", "the racks are zone ids", "--cidr-blocks", "us-east-1a@10.0.0.0/19")
	expect("zone names with aliases", 0, "", "", "--cidr-blocks", "us-east-1a@10.0.0.0/19", "--zone-alias", "us-east-1a=use1-az2")
	expect("shadowed block", 1, "shadowed_block", "10.0.32.0/19", "--cidr-blocks", "use1-az1@10.0.0.0/8<>use1-az2@10.0.32.0/19")
	expect("ids that fall on one port", 0, "", "", "--broker-ports", "19000-19009")
	expect("a full range", 0, "few_broker_ports", "--broker-ports 19000-19005", "--broker-ports", "19000-19002")
	expect("too few ports", 1, "port_collision", "These get none: 1001.", "--broker-ports", "19000-19001")
	expect("one address for all zones", 0, "crosses_twice", "{zone}", "--listen", "0.0.0.0:9092")
	expect("not leaderless", 1, "wrong_backend", "profiles", "--backend", "leaderless")
	expect("not AutoMQ", 1, "wrong_backend", "--backend kafka", "--backend", "automq", "--strict")
	expect("compacted is not keyless", 1, "keyless_topics", "profiles", "--keyless-topics", "pro*")
	expect("no login", 2, "", "--sasl-enable", "--upstream", cluster.BootstrapOn(saslPort))
	expect("a login", 0, "", `"topics": 1`, append(login, "secret", "--upstream", cluster.BootstrapOn(saslPort))...)
	expect("a wrong password", 2, "", "Invalid username or password", append(login, "guess", "--upstream", cluster.BootstrapOn(saslPort))...)

	cluster.CreateNamedTopic(t, "thin", nil, []int32{1, 2})
	expect("two replicas", 0, "no_replica_in_zone", "use1-az3 must cross zones for 1 partition")
}
