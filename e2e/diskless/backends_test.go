// Package diskless tests the backends that keep their data in an object store. The same tests run on
// simulators, and on a real AutoMQ or Inkless if E2E_AUTOMQ_HOME or E2E_INKLESS_HOME names an install.
package diskless

import (
	"os"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

func TestSimulated(t *testing.T) {
	storage := harness.StartCluster(t, harness.ClusterOptions{NodeIDs: []int32{1}})
	storage.AwaitCoordinators(t)
	// A full fleet is 36 client processes. Three at once starve each other until sessions lapse.
	simulate := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) {
			if testing.Short() {
				t.Parallel()
			}
			test(t)
		})
	}
	simulate("automq", func(t *testing.T) { testAutoMQ(t, startSimulator(t, storage, autoMQRules{})) })
	simulate("inkless", func(t *testing.T) { testInkless(t, startSimulator(t, storage, inklessRules{})) })
	simulate("leaderless", func(t *testing.T) {
		b := backend{Cluster: startSimulator(t, storage, leaderless{}), name: "leaderless"}
		t.Run("cases", func(t *testing.T) {
			parallel(t, "clients are local", b.clientsAreLocal)
			parallel(t, "a reload spares the coordinator", b.reloadSparesTheCoordinator)
		})
		t.Run("fleet", b.fleetStaysLocalAndWhole)
		t.Run("outage", func(t *testing.T) { b.outage(t, b.producersComeHome) })
	})
	simulate("reads anywhere", func(t *testing.T) {
		b := backend{Cluster: startSimulator(t, storage, readsAnywhere{}), name: "leaderless"}
		t.Run("leaderless mode loses no write", func(t *testing.T) { b.leaderlessLosesNoWrite(t) })
	})
}

func TestReal(t *testing.T) {
	t.Run("automq", func(t *testing.T) { testAutoMQ(t, startRealAutoMQ(t, install(t, "E2E_AUTOMQ_HOME"))) })
	t.Run("inkless", func(t *testing.T) { testInkless(t, startRealInkless(t, install(t, "E2E_INKLESS_HOME"))) })
}

func install(t *testing.T, variable string) string {
	home := os.Getenv(variable)
	if home == "" {
		t.Skip(variable + " is not set")
	}
	return home
}

func testAutoMQ(t *testing.T, cluster *harness.Cluster) {
	b := backend{Cluster: cluster, name: "automq"}
	b.AwaitCoordinators(t)
	t.Run("cases", func(t *testing.T) {
		parallel(t, "the brokers alone", b.autoMQAlone)
		parallel(t, "bypass loses no write", b.bypassLosesNoWrite)
		parallel(t, "leaderless mode changes nothing", b.leaderlessChangesNothing)
		parallel(t, "a reload spares the coordinator", b.reloadSparesTheCoordinator)
	})
	t.Run("fleet", b.fleetStaysLocalAndWhole)
	t.Run("outage", func(t *testing.T) { b.outage(t, b.producersComeHome, b.emptyIDKeepsItsLeaders) })
	// These come last, since the brokers cannot be made to forget their rules.
	t.Run("broker rules", func(t *testing.T) {
		b.setBrokerRules(t)
		parallel(t, "the brokers alone", b.brokerRulesAlone)
		parallel(t, "bypass loses no write", b.bypassLosesNoWrite)
		parallel(t, "observe is neutral", b.observeIsNeutral)
	})
}

func testInkless(t *testing.T, cluster *harness.Cluster) {
	b := backend{Cluster: cluster, name: "inkless", disklessReplicas: 1}
	managed := backend{Cluster: cluster, name: "inkless", disklessReplicas: 3}
	b.AwaitCoordinators(t)
	t.Run("cases", func(t *testing.T) {
		parallel(t, "the brokers alone", func(t *testing.T) { inklessAlone(t, b, managed) })
		parallel(t, "a tag is readable in any id", b.tagIsReadableInAnyID)
		parallel(t, "a suffixed tag is trimmed", managed.suffixedTagIsTrimmed)
		parallel(t, "classic topics beside diskless", b.classicBesideDiskless)
		parallel(t, "leaderless mode changes nothing", b.leaderlessChangesNothing)
		parallel(t, "a reload spares the coordinator", b.reloadSparesTheCoordinator)
		parallel(t, "managed replicas", managed.clientsAreLocal)
	})
	t.Run("fleet", b.fleetStaysLocalAndWhole)
	t.Run("outage", func(t *testing.T) { b.outage(t, b.producersComeHome) })
}

func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}
