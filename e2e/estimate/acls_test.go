package estimate

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

func TestMissingACLs(t *testing.T) {
	const saslPort, user = 9094, "User:finance"
	harness.ProxyBinary(t)
	cluster := harness.StartCluster(t, harness.ClusterOptions{
		Listeners: []harness.Listener{{Name: "LOGIN", Protocol: "SASL_PLAINTEXT", Port: saslPort}},
		Properties: harness.Properties{
			"authorizer.class.name":                      "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":                                "User:ANONYMOUS",
			"sasl.enabled.mechanisms":                    "PLAIN",
			"listener.name.login.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required user_finance="secret";`,
		},
	})
	cluster.AwaitCoordinators(t)
	open, closed := cluster.CreateTopic(t, cluster.Spread(3)...), cluster.CreateTopic(t, cluster.Spread(3)...)
	producers := skewed.start(t, cluster, open)
	seen, unseen := group{name: "seen", driver: harness.FranzGo{}, zones: onlyA}, group{name: "unseen", driver: harness.FranzGo{}, zones: onlyA}
	unseen.start(t, cluster.Bootstrap(), open)
	seen.start(t, cluster.Bootstrap(), open).settle(t, cluster)

	allow := func(acls *kadm.ACLBuilder, operation kadm.ACLOperation) {
		_, err := cluster.Admin.CreateACLs(t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral).Allow(user).AllowHosts("*").Operations(operation))
		harness.Must(t, "creating ACLs", err)
	}
	// expect tries again, since an ACL reaches the brokers one by one.
	expect := func(want ...string) (got report) {
		t.Helper()
		harness.Eventually(t, 30*time.Second, "the missing ACLs are named", func() error {
			got = estimate(t, cluster.BootstrapOn(saslPort), "--duration", "6s", "--record-bytes", "10",
				"--sasl-enable", "--sasl-method", "PLAIN", "--sasl-username", "finance", "--sasl-password", "secret")
			var named []string
			for _, g := range got.Gaps {
				named = append(named, fmt.Sprint(g.MissingACL+g.Failure, g.Names))
			}
			if !slices.Equal(named, want) {
				return fmt.Errorf("got %q, want %q", named, want)
			}
			return nil
		})
		return got
	}
	began, writeTaps := time.Now(), tap(cluster, kmsg.Produce, producers)
	// share is the estimate over what the taps counted.
	share := func(r report) float64 {
		return r.Writes.BytesPerSecond / writeTaps.over(time.Since(began).Seconds()).crossed
	}

	allow(kadm.NewACLs().Topics(open).Groups(seen.id(open)), kadm.OpDescribe)
	got := expect("Describe on Cluster[]", "DescribeConfigs on Cluster[]")
	if share(got) < 0.005 || share(got) > 0.02 || len(got.Groups) != 1 {
		t.Errorf("with records guessed at a hundredth of their size, got %+v", got)
	}

	allow(kadm.NewACLs().Clusters(), kadm.OpDescribe)
	got = expect(fmt.Sprintf("Describe on Group[%s]", unseen.id(open)), fmt.Sprintf("Describe on Topic[__consumer_offsets %s]", closed), "DescribeConfigs on Cluster[]")
	if share(got) < 0.5 || len(got.Groups) != 1 {
		t.Errorf("with the logs' sizes, got %+v", got)
	}

	allow(kadm.NewACLs().Topics("*").Groups("*"), kadm.OpDescribe)
	allow(kadm.NewACLs().Clusters(), kadm.OpDescribeConfigs)
	if got = expect(); len(got.Groups) != 2 {
		t.Errorf("with every ACL, got %+v", got)
	}
}
