package estimate_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/zoneproxy/zoneproxy/internal/estimate"
)

// cells maps groups' names to their CSV cells.
var cells = map[string]string{
	"plain":              "plain",
	"_internal":          "_internal",
	"a,\"b\"":            "a,\"b\"",
	"=1+1":               "'=1+1",
	"+1":                 "'+1",
	"-1":                 "'-1",
	"@SUM(A1)":           "'@SUM(A1)",
	"\u200b=1":           "'\u200b=1",
	"007":                "'007",
	"a;=1":               "a;'=1",
	"\t=1":               "'\ufffd=1",
	"a\n\x1b[2J\u009b2J": "a\ufffd\ufffd[2J\ufffd2J",
}

func oddlyNamed(t *testing.T) estimate.Report {
	c := orders()
	group := c.Groups[0]
	c.Groups = nil
	for group.Name = range cells {
		c.Groups = append(c.Groups, group)
	}
	return bill(t, c)
}

func requireNoControls(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
		t.Errorf("there are control characters in %q", text)
	}
}

func TestCSV(t *testing.T) {
	var out strings.Builder
	if err := oddlyNamed(t).WriteCSV(&out); err != nil {
		t.Fatal(err)
	}
	requireNoControls(t, out.String())
	records, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(records[0][:4], records[1][:4], records[2][:2]); got != "[kind name replication_bytes_per_second replication_dollars_per_month] [total  3000000 146.8509] [topic orders]" {
		t.Errorf("got %s", got)
	}
	var names []string
	for _, record := range records[3:] {
		names = append(names, record[1])
	}
	if slices.Sort(names); !slices.Equal(names, slices.Sorted(maps.Values(cells))) {
		t.Errorf("got the cells %q", names)
	}
}

func TestJSONKeepsNames(t *testing.T) {
	var out strings.Builder
	if err := oddlyNamed(t).WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	requireNoControls(t, out.String())
	var read estimate.Report
	if err := json.Unmarshal([]byte(out.String()), &read); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, row := range read.Groups {
		names = append(names, row.Name)
	}
	if !slices.Equal(names, slices.Sorted(maps.Keys(cells))) || strings.Contains(out.String(), "null") {
		t.Errorf("got %s", &out)
	}
}

func TestTextListsTheDearestAsText(t *testing.T) {
	text := oddlyNamed(t).String()
	requireNoControls(t, text)
	for _, want := range []string{"\n  a\ufffd\ufffd[2J\ufffd2J ", "and 2 more, which --csv", "Of $783 a month, zoneproxy can save $587 (75%)"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func TestAnEmptyCluster(t *testing.T) {
	c := orders()
	c.Topics, c.Groups = nil, nil
	if text := bill(t, c).String(); !strings.Contains(text, "No topic was seen") || !strings.Contains(text, "Nothing was seen to cross") {
		t.Errorf("got\n%s", text)
	}
}
