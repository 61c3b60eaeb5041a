package config

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/zoneproxy/zoneproxy/proxy"
)

const (
	// Polling sees what events miss: a ConfigMap's swap of a symlink further up
	// the path, network file systems, and a directory that is replaced whole.
	pollInterval = 250 * time.Millisecond
	// settleTime is how long files must stand still before they are read, so that
	// one being written, or a key that lags its certificate, is not.
	settleTime = time.Second
)

// Reloader carries changed files to a running proxy.
type Reloader struct {
	Config *Config
	// Apply gives the proxy its new settings, and Record is told of every attempt, with the changes that await a restart.
	Apply  func(proxy.Settings) error
	Record func(err error, needRestart []string)
	Logger *zap.Logger
}

// Run reloads when a file has changed and settled, and at each hangup, until ctx ends.
func (r Reloader) Run(ctx context.Context, hangups <-chan os.Signal) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	latest, since := r.Config.seen, time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			r.reload()
		case now := <-ticker.C:
			if current := r.Config.seen.again(); !current.equal(latest) {
				latest, since = current, now
			} else if !current.equal(r.Config.seen) && now.Sub(since) >= settleTime {
				r.reload()
			}
		}
	}
}

func (r Reloader) reload() {
	c := r.Config
	c.seen = c.seen.again()
	// A bad config file must not hold back a certificate that is about to expire, nor the reverse.
	var outcome reloadOutcome
	outcome.add("settings and rules", r.reloadSettings())
	for _, leg := range c.tls {
		outcome.add(leg.name, leg.fault(leg.source.Reload()))
	}
	err := outcome.err()
	r.Record(err, c.running.needRestart)
	if err != nil {
		r.Logger.Error("reload failed", zap.Error(err))
	}
}

// reloadOutcome sorts the parts of a reload, each of which is applied whole or not at all.
type reloadOutcome struct {
	applied, refused []string
	faults           error
}

func (o *reloadOutcome) add(part string, err error) {
	if err == nil {
		o.applied = append(o.applied, part)
		return
	}
	o.refused, o.faults = append(o.refused, part), errors.Join(o.faults, err)
}

func (o *reloadOutcome) err() error {
	if o.faults == nil {
		return nil
	}
	summary := "Nothing was applied."
	if len(o.applied) > 0 {
		summary = fmt.Sprintf("Not applied: %s. Applied: %s.", strings.Join(o.refused, ", "), strings.Join(o.applied, ", "))
	}
	return fmt.Errorf("%s %w", summary, o.faults)
}

func (r Reloader) reloadSettings() error {
	c := r.Config
	written, err := c.flags.options()
	if err != nil {
		return err
	}
	next, err := written.keepingFixed(c.running)
	if err != nil {
		return err
	}
	c.seen.add(next.rulesFile)
	settings, err := c.flags.serverSettings(next)
	if err != nil {
		return err
	}
	if err := c.checkWhole(next, settings); err != nil {
		return err
	}
	if err := r.Apply(settings); err != nil {
		return err
	}
	c.running, c.hasRules = next, hasRules(settings)
	c.level.SetLevel(next.log.level)
	LogWarnings(r.Logger, next.warnings)
	r.Logger.Info("reloaded", SettingsFields(settings)...)
	return nil
}

// checkWhole refuses files that parse, but look like a write that stopped early.
func (c *Config) checkWhole(next *options, settings proxy.Settings) error {
	if next.fileSettings == 0 && c.running.fileSettings > 0 {
		return fmt.Errorf("%s is now empty: restart the proxy if that is meant", c.flags.configPath())
	}
	if c.hasRules && !hasRules(settings) {
		return errors.New("the new configuration has no zone rules: restart the proxy if that is meant")
	}
	for path, text := range next.texts {
		// Cut from 10.0.32.0/19, 10.0.32.0/1 is valid, and takes half of all addresses.
		lost, cut := strings.CutPrefix(c.running.texts[path], text)
		if cut && lost != "" && !strings.HasSuffix(text, "\n") && !strings.ContainsAny(lost[:1], " \t\r\n,;<") {
			return fmt.Errorf("%s is what it was, but stops in the middle of a word: end it with a line break if that is meant", path)
		}
	}
	return nil
}

// keepingFixed returns o with running's values for the settings that cannot reload.
func (o *options) keepingFixed(running *options) (*options, error) {
	next := &options{given: maps.Clone(o.given), warnings: o.warnings, texts: o.texts, fileSettings: o.fileSettings}
	for _, s := range declared() {
		if !s.reloads && !o.given[s.name].equal(running.given[s.name]) {
			next.warn("%s has changed, which needs a restart", s.name)
			next.given[s.name], next.needRestart = running.given[s.name], append(next.needRestart, s.name)
		}
	}
	return next, next.parse()
}

func hasRules(s proxy.Settings) bool { return len(s.Policy.Rules.Blocks()) > 0 }

// LogWarnings logs each warning on a line of its own.
func LogWarnings(logger *zap.Logger, warnings []string) {
	for _, warning := range warnings {
		logger.Warn(warning)
	}
}

// SettingsFields sums up the reloadable settings for a log line.
func SettingsFields(s proxy.Settings) []zap.Field {
	return []zap.Field{
		zap.Stringer("mode", s.Policy.Mode),
		zap.String("own_zone", s.Policy.OwnZone),
		zap.Strings("zones", s.Policy.Rules.Zones()),
		zap.Int("blocks", len(s.Policy.Rules.Blocks())),
		zap.Int("overrides", len(s.Policy.Overrides)),
	}
}

func (o *options) watchedFiles() []string {
	l, u := o.listenerTLS, o.upstreamTLS
	return []string{o.rulesFile, l.CertFile, l.KeyFile, l.ClientCAFile, l.CRLFile, u.CertFile, u.KeyFile, u.CAFile}
}

// stamps holds what stat said of each path, or nil if it failed.
type stamps map[string]os.FileInfo

func stamp(paths ...string) stamps {
	s := stamps{}
	s.add(paths...)
	return s
}

func (s stamps) add(paths ...string) {
	for _, path := range paths {
		if _, known := s[path]; !known && path != "" {
			s[path], _ = os.Stat(path)
		}
	}
}

func (s stamps) again() stamps { return stamp(slices.Collect(maps.Keys(s))...) }

func (s stamps) equal(other stamps) bool {
	return maps.EqualFunc(s, other, func(a, b os.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
	})
}
