package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/zoneproxy/zoneproxy/cidr"
)

// settingsForm tells what "zoneproxy rules" prints from bare rules.
var settingsForm = regexp.MustCompile(`(?m)(?:^|[\r{])[ \t]*["']?(?:cidr-blocks|zone-alias)["']?[ \t]*:`)

// readRulesFile adds the file's blocks to o, and its aliases if it has any.
func (o *options) readRulesFile() error {
	if o.rulesFile == "" {
		return nil
	}
	text, err := o.read(o.rulesFile)
	if err != nil {
		return fmt.Errorf("%v: %w", o.given["cidr-blocks-file"], err)
	}
	if settingsForm.MatchString(text) {
		err = o.storeRulesAndAliases(text)
	} else if o.blocks, err = cidr.Parse(text); err != nil {
		err = fmt.Errorf("%s: %w", o.rulesFile, err)
	}
	if err == nil && len(o.blocks) == 0 {
		o.warn("%s holds no rules", o.rulesFile)
	}
	return err
}

func (o *options) storeRulesAndAliases(text string) error {
	found, err := parseFile(o.rulesFile, text)
	if err != nil {
		return err
	}
	var faults []error
	settings := o.zoneSettings()
	for _, name := range slices.Sorted(maps.Keys(found)) {
		g := found[name]
		if name != "cidr-blocks" && name != "zone-alias" {
			faults = append(faults, fmt.Errorf("%v: a rules file holds only cidr-blocks and zone-alias: move this to --config", g))
			continue
		}
		faults = append(faults, g.storeIn(settings[slices.Index(namesOf(settings), name)].value))
	}
	return errors.Join(faults...)
}
