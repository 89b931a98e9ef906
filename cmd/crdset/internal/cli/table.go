package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	columnGap = 2
	// minTextColumn is the narrowest that a table's last column is wrapped to.
	minTextColumn = 40
	// stackedIndent is where a row goes on under its first cell.
	stackedIndent = 4
	// maxAlikeRows is how many CRDs may have the same row before they are summed up by API group.
	maxAlikeRows = 30
	// maxSummedGroups is how many API groups, the largest, such a sum names.
	maxSummedGroups = 20
	// summaryWidth is where a summary or a finding wraps if there is no terminal to say.
	summaryWidth = 100
)

// table is rows of cells under a header. The last column is the one that may hold long text.
type table struct {
	header []string
	rows   [][]string
	// sums holds the CRDs' names for each row that stands for many.
	sums [][]string
}

func newTable(header ...string) *table { return &table{header: header} }

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = plain(cell)
	}
	t.rows = append(t.rows, cells)
}

// addSum adds a row that stands for many CRDs, with the cells that follow the first.
func (t *table) addSum(names []string, cells ...string) {
	t.add(append([]string{count(len(names), "CRD")}, cells...)...)
	t.sums = append(t.sums, names)
}

// dropEmptyColumns leaves out each column that says nothing in any row.
func (t *table) dropEmptyColumns() {
	for i := len(t.header) - 1; i > 0; i-- {
		if !slices.ContainsFunc(t.rows, func(row []string) bool { return row[i] != "" }) {
			t.header = slices.Delete(t.header, i, i+1)
			for r := range t.rows {
				t.rows[r] = slices.Delete(t.rows[r], i, i+1)
			}
		}
	}
}

// widths returns each column's widest cell, and the width of the whole table.
func (t *table) widths() (widths []int, total int) {
	widths = make([]int, len(t.header))
	for _, row := range append([][]string{t.header}, t.rows...) {
		for i, cell := range row {
			widths[i] = max(widths[i], cells(cell))
		}
	}
	for _, w := range widths {
		total += w + columnGap
	}
	return widths, total - columnGap
}

// fit narrows the last column, and then the widest of the others, until the table fits in room.
func (t *table) fit(widths []int, room int) {
	last := len(widths) - 1
	excess := last*columnGap - room
	for _, w := range widths {
		excess += w
	}
	for ; excess > 0 && widths[last] > minTextColumn; excess-- {
		widths[last]--
	}
	for ; excess > 0 && last > 0; excess-- {
		widest := slices.Index(widths, slices.Max(widths[:last]))
		if widths[widest] <= cells(t.header[widest]) {
			break
		}
		widths[widest]--
	}
}

// print aligns the rows. Nothing is cut off: the last cell wraps, and after any other that is too
// wide for its column the row goes on in the next line. If most rows would break anyway, every
// first cell gets a line of its own, which leaves the others the whole width.
func (t *table) print(o *output) {
	if len(t.rows) == 0 {
		return
	}
	widths, _ := t.widths()
	t.fit(widths, o.width())
	lines := t.lines(o, widths)
	if 2*(len(lines)-1) > 3*len(t.rows) && widths[0] > o.width()/4 {
		widths, _ = t.widths()
		widths[0] = stackedIndent - columnGap
		t.fit(widths, o.width())
		lines = t.lines(o, widths)
	}
	for _, line := range lines {
		o.line(line)
	}
}

func (t *table) lines(o *output, widths []int) []string {
	lines := rowLines(o, t.header, widths, func(string) style { return bold })
	for _, row := range t.rows {
		lines = append(lines, rowLines(o, row, widths, styleOf)...)
	}
	return lines
}

func rowLines(o *output, row []string, widths []int, styleOf func(string) style) (lines []string) {
	line, used, start := "", 0, 0
	for i, cell := range row {
		parts := []string{cell}
		if i == len(row)-1 {
			parts = wrap(cell, o.width()-start, o.width()-start)
		}
		for n, part := range parts {
			if part == "" {
				continue
			}
			if used > 0 && (n > 0 || used+columnGap > start || start+cells(part) > o.width()) {
				lines, line, used = append(lines, line), "", 0
			}
			// A word that is too long for its column starts further left.
			at := min(start, max(o.width()-cells(part), columnGap))
			line, used = line+spaces(at-used)+o.paint(styleOf(cell), part), at+cells(part)
		}
		start += widths[i] + columnGap
	}
	return append(lines, line)
}

// printCRDs prints a table whose first column holds CRDs' names. Unless all is set, many rows that
// differ only in the name become one, followed by a count for each API group.
func (t *table) printCRDs(o *output, all bool) {
	if !all {
		t.sumAlikeRows()
	}
	if _, total := t.widths(); total > o.width() {
		t.moveDomainToHeader()
	}
	t.print(o)
	for _, names := range t.sums {
		printGroupCounts(o, names)
	}
}

func (t *table) sumAlikeRows() {
	key := func(row []string) string { return strings.Join(row[1:], "\t") } // a plain cell has no tab
	alike := map[string][]string{}
	for _, row := range t.rows {
		alike[key(row)] = append(alike[key(row)], row[0])
	}
	t.rows = slices.DeleteFunc(t.rows, func(row []string) bool { return len(alike[key(row)]) > maxAlikeRows })
	for _, rest := range slices.Sorted(maps.Keys(alike)) {
		if names := alike[rest]; len(names) > maxAlikeRows {
			t.addSum(names, strings.Split(rest, "\t")...)
		}
	}
}

// moveDomainToHeader takes the ending that all names share out of every cell, and says it once.
func (t *table) moveDomainToHeader() {
	var names []string
	for _, row := range t.rows {
		if !strings.Contains(row[0], " ") { // else it is a sum
			names = append(names, row[0])
		}
	}
	domain := sharedDomain(names)
	if domain == "" {
		return
	}
	t.header[0] += " (*" + domain + ")"
	shorten := strings.NewReplacer(domain+`"`, domain+`"`, domain, "") // what a server quotes stays whole
	for _, row := range t.rows {
		for i, cell := range row {
			row[i] = shorten.Replace(cell)
		}
	}
}

// sharedDomain returns the longest ending, such as ".example.com", that all the names have.
// It is empty if they share less than two labels.
func sharedDomain(names []string) string {
	if len(names) == 0 {
		return ""
	}
	for _, domain, _ := strings.Cut(names[0], "."); strings.Contains(domain, "."); _, domain, _ = strings.Cut(domain, ".") {
		if !slices.ContainsFunc(names, func(name string) bool { return !strings.HasSuffix(name, "."+domain) }) {
			return "." + domain
		}
	}
	return ""
}

func apiGroup(crd string) string {
	_, group, _ := strings.Cut(crd, ".")
	return group
}

// printGroupCounts says how many of the CRDs each API group has.
func printGroupCounts(o *output, names []string) {
	counts := map[string]int{}
	for _, name := range names {
		counts[apiGroup(name)]++
	}
	groups := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	title, domain := fmt.Sprintf("The %s by API group", count(len(names), "CRD")), ""
	if len(groups) > 1 {
		domain = sharedDomain(groups)
	}
	if domain != "" {
		title += " (*" + domain + ")"
	}
	o.paragraph(0, title+"; --all names them:")
	var parts []string
	others := len(names)
	for _, group := range groups[:min(len(groups), maxSummedGroups)] {
		parts = append(parts, fmt.Sprintf("%s(%d)", strings.TrimSuffix(group, domain), counts[group]))
		others -= counts[group]
	}
	if others > 0 {
		parts = append(parts, fmt.Sprintf("and %d in %s", others, count(len(groups)-maxSummedGroups, "other group")))
	}
	room := min(o.width(), summaryWidth) - columnGap
	for _, line := range wrap(strings.Join(parts, " "), room, room) {
		o.line(spaces(columnGap) + line)
	}
}
