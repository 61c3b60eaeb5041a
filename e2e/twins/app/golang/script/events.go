package script

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Backoff is the wait before a call that failed is made again.
const Backoff = 500 * time.Millisecond

// Record reports a record, and the end if the record reaches the high watermark that came with it.
func Record(partition int32, offset int64, value []byte, highWatermark int64) {
	fmt.Printf("record %d %d %.32s\n", partition, offset, value)
	if offset+1 >= highWatermark {
		fmt.Println("end", partition, offset+1)
	}
}

// Assigned reports partitions gained.
func Assigned(partitions []int32) {
	fmt.Println("assigned", strings.Trim(fmt.Sprint(partitions), "[]"))
}

// Revoked reports partitions lost, if there are any.
func Revoked(partitions []int32) {
	if len(partitions) > 0 {
		fmt.Println("revoked", strings.Trim(fmt.Sprint(partitions), "[]"))
	}
}

// Report reports an error that the application survives, unless it is nil.
func Report(err error) {
	if err != nil {
		report("error", err)
	}
}

// Must ends the application if there is an error.
func Must(err error) {
	if err != nil {
		report("fatal", err)
		os.Exit(1)
	}
}

func report(kind string, err error) {
	fmt.Println(kind, class(err), strings.ReplaceAll(err.Error(), "\n", " "))
}

// class is the first words of the innermost error, without those that may be addresses, names or offsets.
func class(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	words := slices.DeleteFunc(strings.Fields(err.Error()), func(word string) bool { return strings.ContainsAny(word, "0123456789") })
	return strings.Join(words[:min(len(words), 8)], "-")
}
