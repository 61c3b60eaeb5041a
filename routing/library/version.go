package library

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// version is major, minor and patch.
type version [3]int

// earliest also stands for a version that is unknown.
var earliest, latest = version{}, version{math.MaxInt}

// series is the last patch release that a minor version can have.
func series(major, minor int) version { return version{major, minor, math.MaxInt} }

func (v version) within(oldest, newest version) bool {
	return slices.Compare(v[:], oldest[:]) >= 0 && slices.Compare(v[:], newest[:]) <= 0
}

// unreleased marks a build from before or between releases. A vendored librdkafka
// that is built with make can even describe its application's checkout.
var unreleased = regexp.MustCompile(`(?i)-(rc|pre|snapshot|0\.\d{14}-|\d+-g[0-9a-f])`)

// parseVersion reads the likes of 4.4.0, v1.22.5, 3.4.0.redhat-00006 and 2.16.1-rdkafka-2.16.0.
func parseVersion(text string) (v version) {
	const wrapped = "rdkafka-"
	if i := strings.LastIndex(text, wrapped); i >= 0 {
		text = text[i+len(wrapped):]
	}
	numbers, suffix, _ := strings.Cut(strings.TrimPrefix(text, "v"), "-")
	if suffix != "" && unreleased.MatchString(text) {
		return earliest
	}
	for i := range v {
		var number string
		var err error
		number, numbers, _ = strings.Cut(numbers, ".")
		if v[i], err = strconv.Atoi(number); err != nil {
			return earliest
		}
	}
	return v
}
