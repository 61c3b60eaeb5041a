package app

import "github.com/zoneproxy/zoneproxy/e2e/harness"

// Libraries lists the oldest and newest release of each range that the proxy hints, and libraries that it routes.
func Libraries() []Library {
	return []Library{
		java("4.4.0"), java("4.4.0").withKIP848(), java("3.6.2"), java("2.4.0").withEndsOnlyAfterRecords(), namelessJava("2.1.1"),
		confluentKafka("2.16.2"), confluentKafka("2.6.1").onOldPython(),
		oldConfluentKafka("2.3.0"), oldConfluentKafka("2.0.2"),
		franzGo("1.22.6"), franzGo("1.21.4"),
		sarama("1.63.0"), eagerSarama("1.47.0"), saramaAt210("1.63.0"),
		kafkaGo("0.4.51"),
		kafkaJS("2.2.4"),
		kafkaPython("3.0.13"), kafkaPython2("2.3.0"), oldKafkaPython("2.0.2"),
		aiokafka("0.15.0"),
	}
}

// capable is a library that lacks nothing but an end signal of its own.
func capable(name, version string, program program, assignors ...Assignor) Library {
	return Library{
		Name: name, Version: version, Assignors: assignors, program: program,
		Assigns: true, Seeks: true, SeeksInGroup: true, Pauses: true, ResetsNone: true, ReadsCommitted: true,
		SCRAM: true, AllCodecs: true,
	}
}

func java(version string) Library {
	l := capable("java", version, javaProgram, Range, RoundRobin, Sticky, CooperativeSticky)
	l.Hinted, l.EndsUnread = true, true
	return l
}

// Before 2.4 Java gives no name, and has no cooperative assignor.
func namelessJava(version string) Library {
	l := java(version).withEndsOnlyAfterRecords()
	l.Hinted, l.Assignors = false, []Assignor{Range, RoundRobin, Sticky}
	return l
}

func (l Library) withKIP848() Library {
	l.KIP848, l.Assignors = true, []Assignor{Uniform, Range}
	return l
}

func (l Library) withEndsOnlyAfterRecords() Library {
	l.EndsUnread = false
	return l
}

func (l Library) withOnlyGzip() Library {
	l.AllCodecs = false
	return l
}

func (l Library) onOldPython() Library {
	l.python = harness.OldPython
	return l
}

func confluentKafka(version string) Library {
	l := capable("confluent-kafka", version, pythonProgram("with_confluent_kafka.py"), Range, RoundRobin, CooperativeSticky)
	l.Hinted, l.EndsUnread = true, true
	return l
}

// Before 2.6.1 librdkafka's SCRAM repeats the nonce, which Kafka 4 refuses.
func oldConfluentKafka(version string) Library {
	l := confluentKafka(version).onOldPython()
	l.Hinted, l.SCRAM = false, false
	return l
}

func franzGo(version string) Library {
	l := capable("franz-go", version, goProgram("franzgo", "github.com/twmb/franz-go", ""), Range, RoundRobin, Sticky, CooperativeSticky)
	l.Hinted = true
	return l
}

const saramaModule = "github.com/IBM/sarama"

func sarama(version string) Library {
	l := capable("sarama", version, goProgram("sarama", saramaModule, ""), Range, RoundRobin, Sticky, CooperativeSticky)
	l.Hinted, l.SeeksInGroup, l.ResetsNone = true, false, false
	return l
}

func eagerSarama(version string) Library {
	l := sarama(version)
	l.program, l.Assignors = goProgram("sarama", saramaModule, "eager"), []Assignor{Range, RoundRobin, Sticky}
	return l
}

// saramaAt210 has a Config.Version whose Fetch cannot name a follower.
func saramaAt210(version string) Library {
	l := sarama(version)
	l.Protocol, l.Hinted, l.Assignors = "2.1.0", false, []Assignor{Range, RoundRobin, Sticky}
	return l
}

func kafkaGo(version string) Library {
	l := capable("kafka-go", version, goProgram("kafkago", "github.com/segmentio/kafka-go", ""), Range, RoundRobin)
	l.SeeksInGroup, l.Pauses, l.ResetsNone = false, false, false
	return l
}

func kafkaJS(version string) Library {
	l := capable("kafkajs", version, nodeProgram, RoundRobin)
	l.Assigns, l.Seeks, l.ResetsNone, l.AllCodecs = false, false, false, false
	return l
}

func kafkaPython(version string) Library {
	return capable("kafka-python", version, pythonProgram("with_kafka_python.py"), Range, RoundRobin, Sticky, CooperativeSticky).withOnlyGzip()
}

func kafkaPython2(version string) Library {
	l := kafkaPython(version).onOldPython()
	l.Assignors, l.HidesRefusal = []Assignor{Range, RoundRobin, Sticky}, true
	return l
}

// The sticky assignor of 2.0.2 raises a TypeError at its second rebalance.
func oldKafkaPython(version string) Library {
	l := kafkaPython2(version)
	l.ReadsCommitted, l.HidesRefusal, l.Assignors = false, false, []Assignor{Range, RoundRobin}
	return l
}

func aiokafka(version string) Library {
	return capable("aiokafka", version, pythonProgram("with_aiokafka.py"), Range, RoundRobin, Sticky).withOnlyGzip()
}
