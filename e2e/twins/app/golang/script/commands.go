package script

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// A Verb is the first word of a command.
type Verb string

const (
	Seek   Verb = "seek"
	Pause  Verb = "pause"
	Resume Verb = "resume"
)

// The timestamps by which ListOffsets, and so each library, names the ends of a partition.
const (
	End   = -1
	Start = -2
)

// A Command is a line of input.
type Command struct {
	Verb      Verb
	Timestamp int64 // Seek: Start, End or a time

	line       string
	partitions []int32
}

// Commands reads the input, and closes the channel at its end.
func Commands() <-chan Command {
	commands := make(chan Command)
	go func() {
		defer close(commands)
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			commands <- parse(lines.Text())
		}
	}()
	return commands
}

func parse(line string) Command {
	words := strings.Fields(line)
	c := Command{Verb: Verb(words[0]), line: line}
	for _, word := range words[1:] {
		n, named := map[string]int64{"start": Start, "end": End}[word]
		if !named {
			var err error
			n, err = strconv.ParseInt(word, 10, 64)
			Must(err)
		}
		if c.Verb == Seek {
			c.Timestamp = n
		} else {
			c.partitions = append(c.partitions, int32(n))
		}
	}
	return c
}

// PartitionsOr returns the partitions that the command names, or all if it names none.
func (c Command) PartitionsOr(all []int32) []int32 {
	if c.partitions == nil {
		return all
	}
	return c.partitions
}

// Applied acknowledges the command.
func (c Command) Applied() { fmt.Println("applied", c.line) }

// Offset finds a Seek's offset with a ListOffsets call, which gives -1 for a time after the last record.
func Offset(timestamp int64, list func(timestamp int64) (int64, error)) (int64, error) {
	offset, err := list(timestamp)
	if err == nil && offset < 0 {
		return list(End)
	}
	return offset, err
}

// InitialTimestamp is Start or End, by auto.offset.reset.
func InitialTimestamp() int64 {
	if Setting("auto.offset.reset") == "latest" {
		return End
	}
	return Start
}
