package main

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// days is a duration flag that also accepts whole days, such as 30d, because certificate lifetimes are counted in days.
type days time.Duration

func (d *days) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *days) Type() string { return "duration" }

func (d *days) Set(text string) error {
	if count, ok := strings.CutSuffix(text, "d"); ok {
		if number, err := strconv.ParseUint(count, 10, 16); err == nil {
			text = strconv.FormatUint(24*number, 10) + "h"
		}
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return errors.New("use a duration such as 30d, 720h or 90m")
	}
	*d = days(duration)
	return nil
}
