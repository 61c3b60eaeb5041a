package app

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Kind is a sort of Event.
type Kind string

const (
	Record Kind = "record"
	// End says that the library puts the end of a partition at Offset, and that all before it was read.
	End Kind = "end"
	// Error is whatever the library hands the application as one, outside its log.
	Error Kind = "error"
	// Assigned and Revoked list what the application gained and lost, which with an eager assignor is
	// all that it has. Without a group there is one Assigned, at the start.
	Assigned Kind = "assigned"
	Revoked  Kind = "revoked"
	// Applied acknowledges a command.
	Applied Kind = "applied"
)

// ValuePrefix is how many bytes of a value an Event keeps: enough for harness.Feed.Number.
const ValuePrefix = 32

// An Event is one thing that an application saw.
type Event struct {
	Kind Kind
	At   time.Time

	Partition int32  // Record, End
	Offset    int64  // Record, End
	Value     string // Record: the first ValuePrefix bytes

	Partitions []int32 // Assigned, Revoked: sorted, and perhaps empty

	Class   string // Error: the library's name for it, which holds no address or offset
	Message string // Error
	Fatal   bool   // Error: the application cannot go on, and exits

	Command string // Applied
}

func (e Event) String() string {
	switch e.Kind {
	case Record:
		return fmt.Sprintf("record %d@%d %s", e.Partition, e.Offset, e.Value)
	case End:
		return fmt.Sprintf("end %d@%d", e.Partition, e.Offset)
	case Error:
		if e.Fatal {
			return fmt.Sprintf("fatal error %s: %s", e.Class, e.Message)
		}
		return fmt.Sprintf("error %s: %s", e.Class, e.Message)
	case Applied:
		return "applied " + e.Command
	default:
		return fmt.Sprint(e.Kind, " ", e.Partitions)
	}
}

func parseEvent(line string) (Event, error) {
	word, rest, _ := strings.Cut(line, " ")
	e := Event{Kind: Kind(word), At: time.Now()}
	var err error
	switch e.Kind {
	case Record, End:
		_, err = fmt.Sscan(rest, &e.Partition, &e.Offset)
		if fields := strings.SplitN(rest, " ", 3); len(fields) == 3 {
			e.Value = fields[2]
		}
	case Assigned, Revoked:
		e.Partitions, err = parsePartitions(rest)
	case Error, "fatal":
		e.Kind, e.Fatal = Error, e.Kind != Error
		e.Class, e.Message, _ = strings.Cut(rest, " ")
	case Applied:
		e.Command = rest
	default:
		err = errors.New("no such event")
	}
	return e, err
}

func parsePartitions(list string) ([]int32, error) {
	var partitions []int32
	for field := range strings.FieldsSeq(list) {
		partition, err := strconv.ParseInt(field, 10, 32)
		if err != nil {
			return nil, err
		}
		partitions = append(partitions, int32(partition))
	}
	slices.Sort(partitions)
	return partitions, nil
}
