package printable_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/printable"
)

func TestLine(t *testing.T) {
	assert.Equal(t, `a\u001b[2J\n\r\t\u009b\x9b\u202e é\`+"\ufffd",
		printable.Line("a\x1b[2J\n\r\t\u009b\x9b\u202e é\\\ufffd"))
}

func TestOnlyOurOwnLineEndsSurviveInAnError(t *testing.T) {
	missing := &fs.PathError{Op: "open", Path: "a\nFinished", Err: fs.ErrNotExist}
	listed := printable.List(errors.New("edited"), []string{"x\ny"}, "undo that")
	err := fmt.Errorf("table %s: %w", "t\nu", connector.Permanent(errors.Join(missing, listed)))
	assert.Equal(t, `table t\nu: open a\nFinished: file does not exist
edited:
  x\ny
undo that`, printable.Error(err))
}

func FuzzNothingSteers(f *testing.F) {
	f.Add("a\x1b]0;title\a\n\u0085\xff\u2028")
	f.Fuzz(func(t *testing.T, name string) {
		line := printable.Error(fmt.Errorf("%s: %w", name, errors.New(name)))
		assert.True(t, utf8.ValidString(line) && !strings.ContainsFunc(line, unicode.IsControl), line)

		var shown strings.Builder
		require.NoError(t, json.NewEncoder(printable.Writer{Out: &shown}).Encode(name))
		var back string
		require.NoError(t, json.Unmarshal([]byte(shown.String()), &back))
		assert.Equal(t, string([]rune(name)), back)
	})
}
