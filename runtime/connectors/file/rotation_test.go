package file_test

import (
	"os"
	"testing"
	"time"

	"github.com/culvert/culvert/runtime/vfs"
)

func TestTimeThatTheJobWasDownIsNotTimeAway(t *testing.T) {
	underEveryAction(t, func(f folder) {
		f.must(appendTo("in/sub/a", "one\ntw"))
		f.poll()
		f.must(os.Rename("in/sub", "away"), f.discover())
		time.Sleep(time.Hour)
		f.replan(vfs.Local(), f.options, streaming)
		f.pass(5)
		f.must(os.Rename("away", "in/sub"), appendTo("in/sub/a", "o\n"))
		f.requireRows("one", "two")
	})
}

func TestRotationToAnyName(t *testing.T) {
	for name, c := range map[string]struct {
		copy           string
		packed, goesOn bool
	}{
		"as log4j does":          {"in/app-2027-01-02-1.log.gz", true, true},
		"compressed, at its end": {"in/old/2027.gz", true, false},
		"copied":                 {"in/old/2027", false, true},
		"copied, at its end":     {"in/app-2027.log", false, false},
	} {
		for _, readFirst := range []bool{true, false} {
			t.Run(name, func(t *testing.T) {
				inFolder(t, wholeLines+"post_sync_action = none", func(f folder) {
					f.must(appendTo("in/app.log", "one\n"), f.discover())
					if readFirst {
						f.must(f.read(-1))
					}
					content, want := "one\ntwo\n", []string{"one", "two"}
					if c.packed {
						content = compressed(t, "gzip", content)
					}
					f.must(appendTo(c.copy, content), os.Remove("in/app.log"))
					if c.goesOn {
						f.must(appendTo("in/app.log", "three\n"))
						want = append(want, "three")
					}
					f.requireRows(want...)
				})
			})
		}
	}
}

func TestOriginalThatOutlastsItsCompressedCopy(t *testing.T) {
	needsToSeeWriters(t)
	underEveryAction(t, func(f folder) {
		log, err := openToAppend("in/app.log")
		f.must(err, appendTo("in/app.log", "one\n"))
		f.pass(2)
		f.must(appendTo("in/2027.gz", compressed(t, "gzip", "one\n")))
		f.pass(5)
		f.must(os.Remove("in/app.log"), log.Close())
		f.requireRows("one")
	})
}

func TestCompressionBetweenReadingAndClearing(t *testing.T) {
	underEveryAction(t, func(f folder) {
		f.must(appendTo("in/app.log", "one\n"))
		f.poll()
		f.must(appendTo("in/2027.gz", compressed(t, "gzip", "one\ntwo\n")), os.Remove("in/app.log"))
		f.requireRows("one", "two")
	})
}

func TestEqualDeliveriesUnderChangingNamesAreAllRead(t *testing.T) {
	inFolder(t, wholeLines+"post_sync_action = delete", func(f folder) {
		f.must(appendTo("in/a.txt", "alive\n"))
		f.pass(1)
		f.must(appendTo("in/a.txt", "other\n"), appendTo("in/a-2.txt", "alive\n"))
		f.requireRows("alive", "other", "alive")
	})
}
