package library

import "testing"

type software struct{ name, version string }

func TestOnlyProvenReleasesFollowHints(t *testing.T) {
	for s, want := range map[software]bool{
		{"apache-kafka-java", "2.4.0"}:              true,
		{"apache-kafka-java", "3.4.0.redhat-00006"}: true,
		{"apache-kafka-java", "4.4.9"}:              true,
		{"apache-kafka-java", "4.5.0"}:              false,
		{"apache-kafka-java", "4.4.0-SNAPSHOT"}:     false,
		{"apache-kafka-java", "7.6.0-ccs"}:          false,
		{"apache-kafka-java", "unknown"}:            false,

		{"librdkafka", "2.0.2"}:              false,
		{"librdkafka", "2.6.0"}:              false,
		{"librdkafka", "2.6.1-RC2"}:          false,
		{"librdkafka", "2.6.1"}:              true,
		{"librdkafka", "2.12.0-dirty"}:       true,
		{"librdkafka", "2.7.0-3-gab12cd"}:    false,
		{"librdkafka", "2.17.0"}:             false,
		{"confluent-kafka-go", "2.14.1"}:     true,
		{"confluent-kafka-go", "2.3.0"}:      false,
		{"confluent-kafka-dotnet", "2.15.0"}: true,

		{"confluent-kafka-python", "2.16.1-rdkafka-2.16.0"}:           true,
		{"confluent-kafka-python", "2.8.0-rdkafka-2.3.0"}:             false,
		{"confluent-kafka-javascript", "1.0.0-librdkafka-2.6.1"}:      true,
		{"karafka", "v2.5.0-rdkafka-ruby-v0.21.0-librdkafka-v2.11.0"}: true,
		{"karafka", "v2.7.0-rdkafka-ruby-v0.15.0-librdkafka-v2.3.0"}:  false,

		{"kgo", "v1.21.3"}: false,
		{"kgo", "v1.21.4"}: true,
		{"kgo", "v1.22.5"}: true,
		{"kgo", "v1.21.4-0.20260101000000-abcdef012345"}: false,
		{"kgo", "unknown"}:    false,
		{"sarama", "v1.47.0"}: true,
		{"sarama", "v1.46.3"}: false,
		{"sarama", "dev"}:     false,

		{"kafka-python", "3.0.12"}:  false,
		{"another-client", "2.8.0"}: false,
		{"", ""}:                    false,
	} {
		if got := Lookup(s.name, s.version).Has(FollowsHints); got != want {
			t.Errorf("%v: hinted is %t", s, got)
		}
	}
}

func TestAssignorsThatAreSoundWithRacks(t *testing.T) {
	for s, want := range map[software][2]bool{
		{"apache-kafka-java", "3.4.1"}:     {false, false},
		{"apache-kafka-java", "3.5.0"}:     {true, false},
		{"apache-kafka-java", "3.7.0"}:     {true, false},
		{"apache-kafka-java", "3.7.1"}:     {true, true},
		{"apache-kafka-java", "7.6.0-ccs"}: {false, false},
		{"librdkafka", "2.2.0"}:            {false, false},
		{"kgo", "v1.22.5"}:                 {true, true},
	} {
		traits := Lookup(s.name, s.version)
		if got := [2]bool{traits.AssignsByRack("range"), traits.AssignsByRack("cooperative-sticky")}; got != want || traits.AssignsByRack("stream") {
			t.Errorf("%v: range and cooperative-sticky are %v, or another assignor is trusted", s, got)
		}
	}
}

func TestTraitsOfEveryReleaseNeedNoVersion(t *testing.T) {
	if !Lookup("sarama", "dev").Has(RetriesLogin) || Lookup("another-client", "1.0.0") != 0 {
		t.Error("traits do not follow the name")
	}
}

func FuzzLookup(f *testing.F) {
	f.Add("karafka", "v2.5.0-rdkafka-ruby-v0.21.0-librdkafka-v2.11.0")
	f.Fuzz(func(t *testing.T, name, version string) {
		if Lookup(name, version).Has(FollowsHints) && parseVersion(version) == earliest {
			t.Error("a release that is unknown is hinted")
		}
	})
}
