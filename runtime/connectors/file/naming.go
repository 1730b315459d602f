package file

import (
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/format/scalar"
	"github.com/culvert/culvert/runtime/row"
)

// maxNameBytes is the longest name that common file systems take.
const maxNameBytes = 255

var placeholder = regexp.MustCompile(`\$\{[^}]*\}`)

// naming makes the names of published files.
type naming struct {
	expression string
	now        *scalar.Pattern
	suffix     string
	// unique is set when no two transactions can give the same name.
	unique bool
	// single leaves the number out of the first file's name.
	single bool
}

func namingOf(options *option.Set, suffix string) naming {
	n := naming{expression: nameExpression.Get(options), suffix: suffix, single: singleFile.Get(options)}
	if transactional.Get(options) && !strings.Contains(n.expression, "${transactionId}") {
		n.expression = "${transactionId}_" + n.expression
	}
	n.unique = strings.Contains(n.expression, "${transactionId}") || strings.Contains(n.expression, "${uuid}")
	var err error
	if n.now, err = scalar.CompilePattern(nameTime.Get(options)); err != nil {
		nameTime.Errorf(options, "%v", err)
		return n
	}
	switch example := n.stem("T") + suffix; {
	case placeholder.MatchString(example):
		nameExpression.Errorf(options, "%s is not known", placeholder.FindString(example)).
			WithFix("use ${transactionId}, ${now} or ${uuid}")
	case strings.ContainsAny(example, "/\x00") || isHidden(example):
		nameExpression.Errorf(options, "a name such as %q holds a slash or begins with a dot", example)
	}
	return n
}

func (n naming) series(transaction string) series {
	return series{Stem: n.stem(transaction), Suffix: n.suffix, Single: n.single}
}

// stem returns a name up to its number.
func (n naming) stem(transaction string) string {
	now := string(n.now.Append(nil, row.InstantOf(time.Now())))
	return strings.NewReplacer("${transactionId}", transaction, "${now}", now, "${uuid}", uuid.NewString()).
		Replace(n.expression)
}
