package excel

import (
	"regexp"
	"strings"
)

// style is what a number format says of the number.
type style struct {
	date, clock bool
	// elapsed marks a duration, such as [h]:mm.
	elapsed bool
	// width is the number of digits that a format such as 00000 pads to.
	width int
}

func (w *workbook) readStyles(name string) error {
	if name == "" {
		return nil
	}
	found, err := w.outline(name)
	// These match a duration's unit, and whatever is shown as it stands or is only a colour, a locale or a condition.
	elapsed, literal := regexp.MustCompile(`\[(h+|m+|s+)\]`), regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general`)
	fraction := regexp.MustCompile(`(^|s)[.,]0+`)
	own := map[int]style{}
	for _, f := range found.Formats {
		code := strings.ToLower(f.Code)
		plain := literal.ReplaceAllString(code, "")
		s := style{elapsed: elapsed.MatchString(code)}
		s.clock = s.elapsed || strings.ContainsAny(plain, "hs")
		s.date = strings.ContainsAny(plain, "yd") || !s.clock && strings.Contains(plain, "m")
		if first, _, _ := strings.Cut(plain, ";"); strings.ContainsAny(fraction.ReplaceAllString(first, ""), "0#?") {
			// It shows digits, so its letters are a unit that the writer did not quote, as in 0.00 USD.
			s = style{}
		}
		if strings.Trim(code, "0") == "" {
			s.width = len(code)
		}
		own[f.ID] = s
	}
	for _, cellStyle := range found.Styles {
		s, ok := own[cellStyle.ID]
		if !ok {
			s = builtIn(cellStyle.ID)
		}
		w.styles = append(w.styles, s)
	}
	return err
}

// builtIn describes a number format that needs no declaration. Those from 27 to 36 and from 50 to 58 are East Asian,
// and those from 71 on Thai.
func builtIn(id int) style {
	switch {
	case id == 22, id == 77:
		return style{date: true, clock: true}
	case id >= 18 && id <= 21, id >= 32 && id <= 33, id >= 45 && id <= 47, id >= 75 && id <= 80:
		return style{clock: true, elapsed: id == 46 || id == 79}
	default:
		return style{date: id >= 14 && id <= 17 || id >= 27 && id <= 36 || id >= 50 && id <= 58 ||
			id >= 71 && id <= 74 || id == 81}
	}
}
