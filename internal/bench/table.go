package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

type column struct {
	title string
	of    func(sample) float64
}

func seconds(s sample) float64      { return s.seconds }
func serverMemory(s sample) float64 { return s.serverMemory }

var columns = []column{
	{"seconds", seconds},
	{"requests", func(s sample) float64 { return s.requests }},
	{"writes", func(s sample) float64 { return s.writes }},
	{"MB received", func(s sample) float64 { return s.received }},
	{"client CPU s", func(s sample) float64 { return s.clientCPU }},
	{"client peak MB", func(s sample) float64 { return s.clientMemory }},
	{"server CPU s", func(s sample) float64 { return s.serverCPU }},
	{"server added MB", serverMemory},
	{"server added live heap MB", func(s sample) float64 { return s.serverHeap }},
	{"neighbour's p99 ms", func(s sample) float64 { return s.neighbourMilliseconds }},
}

// series is one tool's samples in one row.
type series []sample

func (s series) sorted(of func(sample) float64) (values []float64) {
	for _, one := range s {
		values = append(values, of(one))
	}
	slices.Sort(values)
	return values
}

func (s series) median(of func(sample) float64) float64 {
	values := s.sorted(of)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (s series) cell(of func(sample) float64) string {
	values := s.sorted(of)
	least, most := figure(values[0]), figure(values[len(values)-1])
	if least == most {
		return least
	}
	return fmt.Sprintf("%s (%s–%s)", figure(s.median(of)), least, most)
}

// figure keeps three digits, or all of a whole part that has more.
func figure(value float64) string {
	if value >= 100 || value <= -100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

// row is the series of one case.
type row []series

func (r row) crdset() series {
	if i := slices.IndexFunc(r, func(s series) bool { return s[0].tool == crdsetTool }); i >= 0 {
		return r[i]
	}
	return nil
}

func (r row) fastestPeer() series {
	peers := slices.DeleteFunc(slices.Clone(r), func(s series) bool { return s[0].tool == crdsetTool || s[0].tool == earlierTool })
	if len(peers) == 0 {
		return nil
	}
	return slices.MinFunc(peers, func(a, b series) int { return cmp.Compare(a.median(seconds), b.median(seconds)) })
}

// printTables writes Markdown, in the order in which the samples were taken.
func printTables(out io.Writer, samples []sample) {
	var names []string
	rows := map[string]row{}
	for _, one := range samples {
		r, seen := rows[one.row]
		if !seen {
			names = append(names, one.row)
		}
		if i := slices.IndexFunc(r, func(s series) bool { return s[0].tool == one.tool }); i >= 0 {
			r[i] = append(r[i], one)
		} else {
			rows[one.row] = append(r, series{one})
		}
	}
	for _, name := range names {
		printRow(out, name, rows[name])
	}
	if small, peer := rows[rowClosure].crdset(), rows[rowAll].fastestPeer(); small != nil && peer != nil {
		fmt.Fprintf(out, "\nAll with %s ÷ the closure with crdset: time %s, added server memory %s.\n",
			peer[0].tool, ratio(peer, small, seconds), ratio(peer, small, serverMemory))
	}
	if late, usual := rows[rowLate].crdset(), rows[rowAll].crdset(); late != nil && usual != nil {
		fmt.Fprintf(out, "\nBeing established late adds %s s.\n", figure(late.median(seconds)-usual.median(seconds)))
	}
}

func printRow(out io.Writer, name string, r row) {
	// A column that is zero throughout was not measured in this case.
	shown := slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
		return !slices.ContainsFunc(slices.Concat(r...), func(s sample) bool { return c.of(s) != 0 })
	})
	line := func(first string, cell func(column) string) {
		cells := []string{first}
		for _, c := range shown {
			cells = append(cells, cell(c))
		}
		fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
	}
	fmt.Fprintln(out)
	line(name, func(c column) string { return c.title })
	line("---", func(column) string { return "--:" })
	for _, s := range r {
		line(s[0].tool, func(c column) string { return s.cell(c.of) })
	}
	if own, peer := r.crdset(), r.fastestPeer(); own != nil && peer != nil {
		line(peer[0].tool+" ÷ crdset", func(c column) string { return ratio(peer, own, c.of) })
	}
}

func ratio(peer, own series, of func(sample) float64) string {
	if own.median(of) <= 0 || peer.median(of) <= 0 {
		return "–"
	}
	return figure(peer.median(of)/own.median(of)) + "×"
}
