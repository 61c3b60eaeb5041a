// Package franzgo runs franz-go's own integration tests through the proxy and directly, and compares the results.
package franzgo

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/zoneproxy/zoneproxy/e2e/harness"
)

const (
	suite    = "github.com/twmb/franz-go/pkg/kgo"
	saslPort = 9094
	zone     = harness.ZoneA
	// leastLocal leaves room for the topics that the suite makes with one replica.
	leastLocal = 0.95
)

// integrationTests are those of the suite that talk to the cluster it is given.
var integrationTests = strings.Fields(`
	TestAddRemovePartitions TestClient_Produce TestClient_ProduceLargeMessages
	TestConsumeMaxDecompressBatchBytes TestConsumeRegex TestConsumeRegexShareSkipsInternal
	TestConsumeTopicRetrieval TestConsumeTopicRetrieval_Many TestDirectPartitionPurge TestGroupETL TestGroupSimple
	TestHookPollStart TestIssue325 TestIssue337 TestIssue434 TestIssue523 TestIssue648 TestIssue769 TestIssue810
	TestIssue831 TestIssue865 TestIssue1034 TestIssueFetchLargerThanBrokerMaxReadBytes
	TestIssueProduceBrokerTooOldFailsRecords TestIssueProduceSyncManualPartitionNegativeDoesNotPanic
	TestOAuthAuth TestPauseIssue489 TestPauseIssueOct2023 TestPing TestPooling TestSCRAMAuth
	TestSCRAMAuthBadCredentials TestShareGroup TestShareGroupAckOnClose TestShareGroupETL
	TestShareGroupOffsetsAdmin TestTxnEtl TestUnknownGroupOffsetFetchPinned`)

// racingTest needs two topics' first records before a third's, and fails up to one run in five with
// no proxy. So its failures are counted.
const racingTest, racingRuns, racingSlack = "Test848RegexBrokerResolves", 50, 12

func TestWithOneBrokerInTheZone(t *testing.T) { testSameResultsAsDirectly(t, 1, 2, 3) }

func TestWithTwoBrokersInTheZone(t *testing.T) { testSameResultsAsDirectly(t, 1, 2, 3, 4) }

func testSameResultsAsDirectly(t *testing.T, brokers ...int32) {
	binary := filepath.Join(t.TempDir(), "kgo.test")
	harness.Command{Name: "go-test", Args: []string{"go", "test", "-c", "-vet=off", "-o", binary, suite}}.Output(t)
	cluster := startCluster(t, brokers)
	// The suite's clients all come from 127.0.0.1, so they are in the zone of the proxy, as a sidecar's are.
	saslProxy := harness.StartProxy(t, harness.ProxyOptions{Flags: []string{"--upstream", cluster.BootstrapOn(saslPort)}})
	meter := cluster.Meter("kgo")
	direct := run(t, "direct", binary, cluster.Bootstrap(), cluster.BootstrapOn(saslPort))
	directLosses := lostRaces(t, "direct", binary, cluster.Bootstrap())
	for _, via := range []string{"hint", "route"} {
		t.Run(via, func(t *testing.T) {
			flags := []string{"--zone", string(zone), "--override", "via=" + via}
			// Most of the suite's consumers read too little to be steered by default.
			steeringAll := cluster.StartProxy(t, append(flags, "--steer-above", "0")...)
			meter.Reset()
			compare(t, run(t, via, binary, steeringAll.Bootstrap(), saslProxy.Bootstrap()), direct)
			share := meter.Fetches().Share(zone)
			if t.Logf("%.1f%% of the bytes fetched were local", 100*share); share < leastLocal {
				t.Errorf("want at least %.0f%%", 100*leastLocal)
			}
			// A hint comes with no records, so it puts other zones' topics a round trip behind. Those losses are only logged.
			if losses := lostRaces(t, via, binary, cluster.StartProxy(t, flags...).Bootstrap()); via == "route" && losses > directLosses+racingSlack {
				t.Errorf("%s failed %d of %d runs, and %d directly", racingTest, losses, racingRuns, directLosses)
			}
		})
	}
}

func compare(t *testing.T, proxied, direct results) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(integrationTests, proxied.names(), direct.names())))) {
		if proxied[name] != direct[name] || direct[name] == "" {
			t.Errorf("%s: %q through the proxy, %q directly", name, proxied[name], direct[name])
		} else if direct[name] != "PASS" {
			t.Logf("%s: %s both ways", name, direct[name])
		}
	}
}

func startCluster(t *testing.T, brokers []int32) *harness.Cluster {
	const prefix, security = "listener.name.sasl.", "org.apache.kafka.common.security."
	return harness.StartCluster(t, harness.ClusterOptions{
		NodeIDs:    brokers,
		Listeners:  []harness.Listener{{Name: "SASL", Protocol: "SASL_PLAINTEXT", Port: saslPort}},
		FormatArgs: []string{"--add-scram", "SCRAM-SHA-256=[name=suite,password=secret]"},
		Properties: harness.Properties{
			"sasl.enabled.mechanisms":                 "SCRAM-SHA-256,OAUTHBEARER",
			prefix + "scram-sha-256.sasl.jaas.config": security + "scram.ScramLoginModule required;",
			prefix + "oauthbearer.sasl.jaas.config":   security + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="admin";`,
			// The share group test releases some records more often than Kafka allows by default.
			"group.share.delivery.count.limit": "10",
		},
	})
}

// results gives PASS, FAIL or SKIP for each test and subtest.
type results map[string]string

func (r results) names() []string { return slices.Collect(maps.Keys(r)) }

var resultLine = regexp.MustCompile(`^ *--- (PASS|FAIL|SKIP): (\S+)`)

func run(t *testing.T, name, binary, seeds, saslSeeds string) results {
	outcomes, _ := runTests(t, name, binary, seeds, saslSeeds, integrationTests, 1)
	// Two runs that fail alike would prove nothing.
	if passed := slices.DeleteFunc(slices.Collect(maps.Values(outcomes)), func(o string) bool { return o != "PASS" }); len(passed) < len(integrationTests) {
		t.Errorf("%s: too few tests passed", name)
	}
	return outcomes
}

// lostRaces counts the runs of racingTest that do not pass.
func lostRaces(t *testing.T, name, binary, seeds string) int {
	_, passes := runTests(t, name+" "+racingTest, binary, seeds, seeds, []string{racingTest}, racingRuns)
	if passes == 0 {
		t.Errorf("%s: %s never passed", name, racingTest)
	}
	return racingRuns - passes
}

// runTests gives FAIL for a test that failed in any of its runs.
func runTests(t *testing.T, name, binary, seeds, saslSeeds string, tests []string, runs int) (outcomes results, passes int) {
	outcomes, counts := results{}, map[string]int{}
	var output strings.Builder
	err := harness.Command{
		Name: name,
		Args: []string{
			"nice", binary, "-test.v", "-test.parallel=4", "-test.timeout=20m",
			"-test.count=" + strconv.Itoa(runs), "-test.run=^(" + strings.Join(tests, "|") + ")$",
		},
		Env: []string{
			"KGO_SEEDS=" + seeds, "KGO_TEST_SCRAM_SEEDS=" + saslSeeds, "KGO_TEST_OAUTH_SEEDS=" + saslSeeds, "KGO_TEST_SCRAM=suite:secret",
			"KGO_TEST_RECORDS=10000", "KGO_TEST_MAX_TOPIC_PARTS=6", "KGO_LOG_LEVEL=none",
		},
		OnLine: func(line string) {
			output.WriteString(line + "\n")
			if match := resultLine.FindStringSubmatch(line); match != nil {
				if counts[match[1]]++; outcomes[match[2]] != "FAIL" {
					outcomes[match[2]] = match[1]
				}
			}
		},
	}.Run(t.Context(), t)
	t.Logf("%s: %d passed, %d failed, %d skipped", name, counts["PASS"], counts["FAIL"], counts["SKIP"])
	if err != nil {
		t.Logf("%v\n%s", err, output.String())
	}
	return outcomes, counts["PASS"]
}
