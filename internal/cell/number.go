package cell

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/width"
)

// Style is what the first rows of a text file show of how it writes numbers.
type Style struct {
	DecimalComma bool // some cell can only be read as 3,5 is
	DecimalPoint bool // some cell can only be read as 3.5 is
	CommaLists   bool // some cell is a list without brackets, such as 3,4,5
}

// Observe takes one cell into account.
func (st *Style) Observe(s string) {
	s = strings.TrimPrefix(strings.TrimSpace(s), "-")
	if s == "" || strings.Trim(s, "0123456789,.") != "" {
		return
	}
	commas, points := strings.Count(s, ","), strings.Count(s, ".")
	switch {
	case commas == 1 && points == 0 && !grouped(s, ","):
		st.DecimalComma = true
	case points == 1 && commas == 0 && !grouped(s, "."):
		st.DecimalPoint = true
	case commas > 1 && !grouped(strings.SplitN(s, ".", 2)[0], ","):
		st.CommaLists = true
	}
}

// ErrNotNumber is the error for text that is no number in any style.
var ErrNotNumber = errors.New("not a number")

var typography = strings.NewReplacer("\u2212", "-", "\u2013", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "\u2019", "'", "\u200b", "")

// Number reads a number as a person or a spreadsheet writes it: 3.5, 3,5,
// 1 234,5, 1,234.5, 50%. It refuses 1,234 unless the style settles it.
func (st Style) Number(text string) (float64, error) {
	if x, ok := plainNumber(text); ok && (!st.DecimalComma || st.DecimalPoint) {
		return x, nil
	}
	s := strings.TrimSpace(typography.Replace(width.Fold.String(text)))
	s = strings.TrimPrefix(s, "'") // a spreadsheet's mark for text
	s, percent := strings.CutSuffix(s, "%")
	s, negative := strings.CutPrefix(strings.TrimSpace(s), "-")
	if negative && (strings.HasPrefix(s, "-") || strings.HasPrefix(s, "+")) {
		return 0, ErrNotNumber
	}
	s, err := st.withPoint(strings.TrimPrefix(s, "+"))
	if err != nil {
		return 0, fmt.Errorf("%s %w", Quote(text), err)
	}
	if percent {
		s += "e-2"
	}
	x, ok := plainNumber(s)
	if !ok {
		return 0, ErrNotNumber
	}
	if negative {
		x = -x
	}
	return x, nil
}

var errSeparator = errors.New("may hold a decimal mark or a thousands separator; save the numbers with decimal points and without separators")

// withPoint drops the thousands separators of an unsigned number and makes its
// decimal mark a point.
func (st Style) withPoint(s string) (string, error) {
	last := strings.LastIndexAny(s, ",.")
	whole, decimals := s, ""
	if last >= 0 {
		mark := s[last : last+1]
		decimal, other := st.DecimalComma, st.DecimalPoint
		if mark == "." {
			decimal, other = other || !decimal, decimal
		}
		switch {
		case !grouped(s, mark):
		case strings.Count(s, mark) > 1 || mark == "," && other && !decimal:
			return strings.ReplaceAll(s, mark, ""), nil
		case !decimal || mark == "," && other:
			return "", errSeparator
		}
		whole, decimals = s[:last], "."+s[last+1:]
	}
	for _, separator := range []string{",", ".", " ", "'"} {
		if grouped(whole, separator) {
			return strings.ReplaceAll(whole, separator, "") + decimals, nil
		}
	}
	return whole + decimals, nil
}

// grouped reports whether s is a whole number with separator between its
// thousands.
func grouped(s, separator string) bool {
	first, rest, found := strings.Cut(s, separator)
	if !found || len(first) > 3 || !allDigits(first) || first[0] == '0' {
		return false
	}
	for group := range strings.SplitSeq(rest, separator) {
		if len(group) != 3 || !allDigits(group) {
			return false
		}
	}
	return true
}

func allDigits(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}

// plainNumber reads a decimal number, NaN or an infinity, but none of the other
// forms that Go's syntax allows.
func plainNumber(s string) (float64, bool) {
	x, err := strconv.ParseFloat(s, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, false
	}
	hexadecimal := len(s) > 2 && (s[1]|0x20 == 'x' || s[2]|0x20 == 'x')
	return x, !hexadecimal && strings.IndexByte(s, '_') < 0
}
