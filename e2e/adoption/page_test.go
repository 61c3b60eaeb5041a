package adoption

import (
	"regexp"
	"strings"
	"testing"
)

// A step is one command of a console block, and what the page says that it prints.
type step struct{ command, output string }

var consoleBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")

func stepsOf(t *testing.T, page string) (steps []step) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		if block[1] != "console" || !strings.HasPrefix(block[2], "$ ") {
			t.Fatalf("this block would not be run:\n%s", block[0])
		}
		for line := range strings.Lines(block[2]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				steps = append(steps, step{command: command})
			} else if more, ok := strings.CutPrefix(line, "> "); ok {
				steps[len(steps)-1].command += more
			} else {
				steps[len(steps)-1].output += line
			}
		}
	}
	return steps
}

// A figure stands alone, unlike the digits in a name.
var figure = regexp.MustCompile(`(^|[\s$(:])(0\.\d*[1-9]|[1-9])[\d.,]*`)

// blur lets spacing and any figure but zero differ.
func blur(output string) string {
	return strings.Join(strings.Fields(figure.ReplaceAllString(output, "${1}N")), " ")
}

// prints takes a last line of three dots for the rest.
func (s step) prints(output string) bool {
	if start, cut := strings.CutSuffix(s.output, "...\n"); cut {
		return strings.HasPrefix(blur(output), blur(start))
	}
	return blur(output) == blur(s.output)
}
