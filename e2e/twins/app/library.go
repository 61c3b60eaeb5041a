package app

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

// A Library is one release of a client library, and what an application can do with it.
type Library struct {
	Name     string // java, confluent-kafka, franz-go, sarama, kafka-go, kafkajs, kafka-python or aiokafka
	Version  string
	Protocol string // unless empty, the Kafka release that Sarama is set to speak
	KIP848   bool   // joins groups by that protocol rather than the classic one
	Hinted   bool   // the proxy should send it to followers

	Assignors      []Assignor
	Assigns        bool // reads without a group
	Seeks          bool // without a group, if it Assigns
	SeeksInGroup   bool
	Pauses         bool
	ResetsNone     bool
	ReadsCommitted bool
	// EndsUnread says that End also comes where no record precedes it, as on an empty partition or after
	// SeekToEnd. Otherwise it comes only after a record that reaches the high watermark.
	EndsUnread bool
	SCRAM      bool
	// HidesRefusal is set if it only logs a refused login, and tries again for good.
	HidesRefusal bool
	// AllCodecs is set if it reads snappy, lz4 and zstd with nothing more installed. All read gzip.
	AllCodecs bool

	program program
	// python, unless empty, is the interpreter that an old release needs.
	python string
}

func (l Library) String() string {
	if l.KIP848 {
		return l.Name + "-" + l.Version + "-kip848"
	}
	if l.Protocol != "" {
		return l.Name + "-" + l.Version + "-as-" + l.Protocol
	}
	return l.Name + "-" + l.Version
}

// Install fetches and builds the application unless it is cached. Start does so too, but a first time can take minutes.
func (l Library) Install(t testing.TB) {
	t.Helper()
	l.program(t, l)
}

// Supports returns nil if Start can run the library with these options, and otherwise what it lacks.
func (l Library) Supports(o Options) error {
	switch {
	case o.Group == "" && !l.Assigns:
		return errors.New("it reads only in a group")
	case o.Assignor != "" && !slices.Contains(l.Assignors, o.Assignor):
		return fmt.Errorf("it has no %s assignor", o.Assignor)
	case o.Reset == None && !l.ResetsNone:
		return errors.New("it always resets its offset")
	case o.ReadCommitted && !l.ReadsCommitted:
		return errors.New("it has no isolation level")
	case o.Paused && !l.Pauses:
		return errors.New("it cannot pause")
	case o.User != "" && !l.SCRAM:
		return errors.New("it has no SCRAM")
	}
	return nil
}
