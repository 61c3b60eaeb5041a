package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// one stores a setting's only value.
func one[T any](into *T, placeholder string, parse func(string) (T, error)) value {
	return value{placeholder: placeholder, store: func(it item) (err error) {
		*into, err = parse(strings.TrimSpace(it.text))
		return err
	}}
}

// many appends each of a setting's items.
func many[T any](into *[]T, s shape, placeholder string, parse func(string) (T, error)) value {
	return value{placeholder: placeholder, shape: s, store: func(it item) error {
		parsed, err := parse(it.text)
		*into = append(*into, parsed)
		return err
	}}
}

// pairs stores KEY=VALUE items in a map.
func pairs(into *map[string]string, placeholder string, parseKey, parseValue func(string) (string, error)) value {
	return value{placeholder: placeholder, shape: shapePairs, store: func(it item) error {
		if it.key == "" || it.text == "" {
			return fmt.Errorf("%q is not %s", it.key+it.text, placeholder)
		}
		key, keyErr := parseKey(it.key)
		text, textErr := parseValue(it.text)
		if err := errors.Join(keyErr, textErr); err != nil {
			return err
		}
		return putOnce(into, key, text)
	}}
}

func putOnce(into *map[string]string, key, text string) error {
	if old, ok := (*into)[key]; ok && old != text {
		return fmt.Errorf("%s is given as both %s and %s: keep one", key, old, text)
	}
	if *into == nil {
		*into = map[string]string{}
	}
	(*into)[key] = text
	return nil
}

func anyText(text string) (string, error) { return text, nil }

func text(into *string, placeholder string) value { return one(into, placeholder, anyText) }

func secret(into *string) value {
	return value{placeholder: "SECRET", store: func(it item) error {
		// A variable filled from a file often keeps the file's line break.
		*into = strings.TrimRight(it.text, "\r\n")
		return nil
	}}
}

func file(into *string) value {
	v := text(into, "FILE")
	v.shape = shapePath
	return v
}

func toggle(into *bool) value {
	v := one(into, "", parseSwitch)
	v.shape = shapeSwitch
	return v
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "on", "1":
		return true, nil
	case "false", "f", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// choice stores one of a fixed set of names, whatever its case.
func choice[T any](into *T, placeholder string, names []string, convert func(string) (T, error)) value {
	v := one(into, placeholder, func(text string) (T, error) { return choose(text, names, convert) })
	v.choices = names
	return v
}

func choose[T any](text string, names []string, convert func(string) (T, error)) (chosen T, err error) {
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) }); i >= 0 {
		return convert(names[i])
	}
	return chosen, fmt.Errorf("%q is not one of %s%s", text, strings.Join(names, ", "), didYouMean(text, names))
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err == nil && d >= 0 {
		return d, nil
	}
	if _, err := strconv.ParseUint(text, 10, 64); err == nil {
		return 0, fmt.Errorf("%q needs a unit, such as %ss or %sms", text, text, text)
	}
	return 0, fmt.Errorf("%q is not a length of time, such as 500ms, 30s or 2m", text)
}

func delay(into *time.Duration) value { return one(into, "DURATION", parseDuration) }

func timeout(into *time.Duration) value {
	return one(into, "DURATION", func(text string) (time.Duration, error) {
		d, err := parseDuration(text)
		if err == nil && d == 0 {
			err = errors.New("must be longer than 0")
		}
		return d, err
	})
}

// keepAlive turns kafka-proxy's zero for off into package net's negative.
func keepAlive(into *time.Duration) value {
	return one(into, "DURATION", func(text string) (time.Duration, error) {
		d, err := parseDuration(text)
		if d == 0 {
			d = -1
		}
		return d, err
	})
}

func parseCount(text string, unit float64) (int, bool) {
	// Helm writes large integers as 1.34217728e+08.
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	n *= unit
	return int(n), err == nil && n >= 1 && n <= math.MaxInt32 && n == math.Trunc(n)
}

func count(into *int) value {
	return one(into, "N", func(text string) (int, error) {
		if n, ok := parseCount(text, 1); ok {
			return n, nil
		}
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, math.MaxInt32)
	})
}

func parseSize(text string) (int, bool) {
	number := strings.TrimRight(text, "KMGiB")
	unit := map[string]float64{"": 1, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30}[strings.TrimSuffix(text[len(number):], "B")]
	return parseCount(number, unit)
}

func size(into *int) value {
	return one(into, "SIZE", func(text string) (int, error) {
		if n, ok := parseSize(text); ok {
			return n, nil
		}
		return 0, fmt.Errorf("%q is not a size below 2GiB, such as 1048576, 512KiB or 8MiB", text)
	})
}

// byteRate is a size each second, or zero.
func byteRate(into *int) value {
	return one(into, "RATE", func(text string) (int, error) {
		amount := strings.TrimSuffix(text, "/s")
		if n, ok := parseSize(amount); ok || strings.TrimRight(amount, "KMGiB ") == "0" {
			return n, nil
		}
		return 0, fmt.Errorf("%q is not a rate below 2GiB/s, such as 4096, 4KiB/s or 0", text)
	})
}

func parsePrice(text string) (float64, error) {
	price, err := strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
	if err != nil || !(price >= 0) || math.IsInf(price, 0) {
		return 0, fmt.Errorf("%q is not a price in dollars, such as 0.02", text)
	}
	return price, nil
}
