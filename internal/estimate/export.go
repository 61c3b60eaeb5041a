package estimate

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/zoneproxy/zoneproxy/internal/admin"
	"github.com/zoneproxy/zoneproxy/internal/check"
)

// rawControls are those that JSON allows unescaped, and that a terminal may obey.
var rawControls = regexp.MustCompile(`[\x{7f}-\x{9f}]`)

// WriteJSON keeps every name exactly.
func (r Report) WriteJSON(out io.Writer) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	text = rawControls.ReplaceAllFunc(text, func(control []byte) []byte {
		code, _ := utf8.DecodeRune(control)
		return fmt.Appendf(nil, `\u%04x`, code)
	})
	_, err = out.Write(append(text, '\n'))
	return err
}

// WriteCSV gives a row for the total, and one for each topic and group.
func (r Report) WriteCSV(out io.Writer) error {
	head := []string{"kind", "name"}
	for _, figure := range []string{"replication", "writes", "reads", "savable"} {
		head = append(head, figure+"_bytes_per_second", figure+"_dollars_per_month")
	}
	records := [][]string{append(head, "savable_low_dollars_per_month", "savable_high_dollars_per_month"), csvRecord("total", Row{Costs: r.Costs})}
	for _, row := range r.Topics {
		records = append(records, csvRecord("topic", row))
	}
	for _, row := range r.Groups {
		records = append(records, csvRecord("group", row))
	}
	return csv.NewWriter(out).WriteAll(records)
}

func csvRecord(kind string, row Row) []string {
	number := func(n float64, decimals int) string { return strconv.FormatFloat(n, 'f', decimals, 64) }
	record := []string{kind, textCell(row.Name)}
	for _, cost := range []admin.Cost{row.Replication, row.Writes, row.Reads, row.Savable} {
		record = append(record, number(cost.BytesPerSecond, 0), number(cost.DollarsPerMonth, 4))
	}
	return append(record, number(row.Ranges.Savable.Low, 4), number(row.Ranges.Savable.High, 4))
}

// laterFormula matches where a spreadsheet that splits at semicolons, as many locales' do, would start a formula.
var laterFormula = regexp.MustCompile(`;([\s"]*[-+=@])`)

// textCell puts an apostrophe before what a spreadsheet would take for a formula, a number or a date.
func textCell(name string) string {
	name = laterFormula.ReplaceAllString(check.Printable(name), ";'$1")
	if first, _ := utf8.DecodeRuneInString(name); name == "" || first == '_' || unicode.IsLetter(first) {
		return name
	}
	return "'" + name
}
