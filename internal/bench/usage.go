package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// usage is what a server has done since its start.
type usage struct {
	cpu                      time.Duration
	residentBytes, sentBytes int64
	requests, writes         int
}

// whenIdle returns the usage once the server has taken under a tenth of a core for half a second.
func (s *server) whenIdle(ctx context.Context) (usage, error) {
	const window = 500 * time.Millisecond
	last, err := processUsage(s.process.PID)
	for err == nil && ctx.Err() == nil {
		time.Sleep(window)
		var now usage
		if now, err = processUsage(s.process.PID); err == nil && now.cpu-last.cpu < window/10 {
			now.sentBytes = s.link.fromServer.Load()
			now.requests, now.writes, err = countRequests(s.auditLog)
			return now, err
		}
		last = now
	}
	if err != nil {
		return usage{}, err
	}
	return usage{}, ctx.Err()
}

// processUsage reads utime, stime and rss, which proc(5) numbers 14, 15 and 24.
func processUsage(pid int) (usage, error) {
	const tick, firstAfterName = 10 * time.Millisecond, 3
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return usage{}, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var values [3]int64
	for i, number := range []int{14, 15, 24} {
		if values[i], err = strconv.ParseInt(fields[number-firstAfterName], 10, 64); err != nil {
			return usage{}, err
		}
	}
	return usage{cpu: time.Duration(values[0]+values[1]) * tick, residentBytes: values[2] * int64(os.Getpagesize())}, nil
}

// countRequests reads an audit log. A dry run counts as a write, since the server does the same work for it.
func countRequests(path string) (requests, writes int, err error) {
	log, err := os.ReadFile(path)
	if err != nil {
		return 0, 0, err
	}
	for line := range bytes.Lines(log) {
		var event struct{ Verb, UserAgent string }
		if err := json.Unmarshal(line, &event); err != nil {
			return 0, 0, err
		}
		if event.UserAgent == ownAgent {
			continue
		}
		requests++
		if !slices.Contains([]string{"get", "list", "watch"}, event.Verb) {
			writes++
		}
	}
	return requests, writes, nil
}
