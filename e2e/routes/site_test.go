// Package routes tests what a consumer reads from its first byte, how soon a quiet one gets its records, and under whose rights a routed one reads.
package routes

import (
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
	"github.com/zoneproxy/zoneproxy/e2e/zonenet"
)

const (
	zone     = harness.ZoneA
	saslPort = 9094
)

// A site is a cluster, with a proxy in front of each of its listeners. All have default settings.
type site struct {
	*harness.Cluster
	proxy, saslProxy *harness.Proxy
}

func TestOneBrokerInTheZone(t *testing.T) { testSite(t, 1, 2, 3) }

func TestTwoBrokersInTheZone(t *testing.T) { testSite(t, 1, 2, 3, 4) }

func testSite(t *testing.T, ids ...int32) {
	s := site{Cluster: harness.StartCluster(t, zonenet.WithSASL(harness.ClusterOptions{NodeIDs: ids}, "SASL_PLAINTEXT", saslPort, 0))}
	s.proxy, s.saslProxy = s.StartProxy(t), startSASLProxy(t, s.Cluster)
	s.AwaitCoordinators(t)
	t.Run("quiet", s.testQuiet)
	t.Run("busy among quiet", s.testBusyAmongQuiet)
	t.Run("burst", s.testBurst)
	t.Run("splits", func(t *testing.T) { s.testOnePass(t, 6, 500) })
	t.Run("small partitions", func(t *testing.T) { s.testOnePass(t, 200, 40) })
}

func startSASLProxy(t *testing.T, cluster *harness.Cluster) *harness.Proxy {
	return harness.StartProxy(t, harness.ProxyOptions{Flags: []string{"--upstream", cluster.BootstrapOn(saslPort), "--cidr-blocks", harness.ZoneRules}})
}

func partitionsUpTo(count int) (partitions []int32) {
	for p := range int32(count) {
		partitions = append(partitions, p)
	}
	return partitions
}
