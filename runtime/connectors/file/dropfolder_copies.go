package file

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/culvert/culvert/runtime/vfs"
)

// lostFiles finds the files that have left a drop folder and that a new one may be a copy of. Rotation copies or
// compresses a file, rsync writes a longer one beside it, and an object store renames by copying.
//
// Equal content alone proves nothing, since two deliveries may hold the same rows. Something else has to link the two.
type lostFiles struct {
	// byName holds the last to have lost each name.
	byName map[fileName]*tracked
	// recent and bySize hold only recent losses.
	recent []*tracked
	bySize map[int64][]*tracked
}

func (s *scan) indexLost() lostFiles {
	lost := lostFiles{byName: map[fileName]*tracked{}, bySize: map[int64][]*tracked{}}
	for _, f := range s.files {
		if !f.isLost() || f.isBlank() {
			continue
		}
		if other := lost.byName[f.Name]; other == nil || other.Lost.At <= f.Lost.At {
			lost.byName[f.Name] = f
		}
		if !f.Lost.Recent || !s.hasDirectoryOf(f) && elapsed(s.now, f.Lost.At) > awayPatience {
			continue
		}
		lost.recent, lost.bySize[f.Size] = append(lost.recent, f), append(lost.bySize[f.Size], f)
	}
	return lost
}

// inherit gives a blank file the record of the lost one that it continues, if there is any.
func (s *scan) inherit(f *tracked, file *openFile) error {
	if old := s.lost.byName[file.Name]; old != nil && s.mayReplace(file, old) {
		if done, err := s.succeed(f, file, old); done || err != nil {
			return err
		}
	}
	originals, err := s.heldBy(file, s.originalsOf(file))
	if err != nil {
		return err
	}
	// The longest first, since any file begins with one that held only a header.
	slices.SortStableFunc(originals, func(a, b *tracked) int { return cmp.Compare(b.Covered, a.Covered) })
	for _, old := range originals {
		if done, err := s.succeed(f, file, old); done || err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) succeed(f *tracked, file *openFile, old *tracked) (bool, error) {
	if old.isBlank() || !samePartition(old.Name, file.Name) {
		return false, nil
	}
	if holds, err := s.holds(file, old); !holds || err != nil {
		return false, err
	}
	*f, *old = *old, tracked{Lost: old.Lost}
	f.see(s.now, file)
	if f.Unfinished = false; f.Skipped {
		return true, nil
	}
	f.Covered = f.Taken.Length
	if file.codec != nil {
		// No stored byte stands for a place in the content, so this says only whether there is more.
		f.Covered = file.Size
		if whole, err := file.digestOf(s.ctx); whole != f.Taken || err != nil {
			f.Covered--
		}
	}
	return true, s.ctx.Err()
}

// mayReplace reports whether a new file may be a later version of the one that had its name.
func (s *scan) mayReplace(file *openFile, old *tracked) bool {
	sameTime := old.Modified == file.Modified
	switch {
	case s.isRewriting(file, old):
		return true
	case old.Asked > 0:
		// If it was cleared away, the same rows under the same name are a new delivery.
		return old.Lost.Recent && file.Size > old.Size || sameTime && (s.moved || old.Lost.Away)
	}
	return old.Lost.Recent || sameTime || old.Lost.Away && file.Node == 0
}

// isRewriting reports whether the file is the old one, and may still be getting its old rows back, as under cp.
func (s *scan) isRewriting(file *openFile, old *tracked) bool {
	return old.Lost.Overwritten && old.Node == file.Node && old.Birth == file.inspection().Birth &&
		elapsed(s.now, old.Lost.At) < s.lastRowWait+s.minAge
}

// originalsOf returns the files that were lost just now, and that a new one under another name may be a copy of.
func (s *scan) originalsOf(file *openFile) []*tracked {
	var found []*tracked
	for _, old := range s.lost.recent {
		if s.looksRotated(old, file) {
			found = append(found, old)
		}
	}
	for _, name := range ancestorsOf(file.Name) {
		if old := s.lost.byName[name]; old != nil && old.Lost.Recent {
			found = append(found, old)
		}
	}
	for _, old := range s.lost.bySize[file.Size] {
		if old.Asked == 0 && (old.Modified == file.Modified || file.Node == 0 && old.Revision == file.Revision) {
			found = append(found, old)
		}
	}
	return found
}

// looksRotated reports whether a file has gone and another has come in the way that rotation has them do, whatever the
// new name.
func (s *scan) looksRotated(old *tracked, file *openFile) bool {
	switch {
	case old.Lost.Overwritten, file.codec != nil && s.packing.codecFor(old.Name) == nil:
		return true
	case old.Asked > 0:
		// The job itself has probably cleared it away, and then the rest is what any next delivery looks like.
		return false
	}
	return s.present[old.Name] != nil || old.hasUnread() || extendsStem(file.Name, old.Name)
}

// extendsStem reports whether a name is made from another as app-2025-03-31.log is from app.log.
func extendsStem(name, original fileName) bool {
	stem := strings.TrimSuffix(path.Base(string(original)), path.Ext(string(original)))
	rest, extends := strings.CutPrefix(path.Base(string(name)), stem)
	return extends && strings.IndexFunc(rest, isMark) == 0 && rest != path.Ext(string(original))
}

func isMark(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// heldBy returns those of the known files that an open one begins with. It reads it once, however many they are.
func (s *scan) heldBy(file *openFile, known []*tracked) (held []*tracked, err error) {
	known = slices.SortedStableFunc(slices.Values(known),
		func(a, b *tracked) int { return cmp.Compare(a.Taken.Length, b.Taken.Length) })
	start := prefixes{file: file}
	for _, f := range known {
		var holds bool
		if f.Skipped {
			holds, err = s.holds(file, f)
		} else {
			holds, err = start.match(s.ctx, f.Taken)
		}
		if err != nil {
			return nil, err
		}
		if holds {
			held = append(held, f)
		}
	}
	return held, nil
}

// mayBeCopying reports whether it is too early to tell a blank file from a copy of one that was read.
func (s *scan) mayBeCopying(f *tracked, file *openFile) bool {
	if old := s.lost.byName[file.Name]; old != nil && file.Size < old.Covered && s.isRewriting(file, old) &&
		file.inspection().Writers != vfs.WritersNone {
		return true
	}
	// Rotation empties or removes the original only when the copy is complete.
	if elapsed(s.now, f.Changed) >= awayPatience {
		return false
	}
	if file.codec != nil {
		if held, err := s.heldBy(file, s.plain); len(held) > 0 || err != nil {
			return true
		}
	}
	return slices.ContainsFunc(ancestorsOf(file.Name), func(name fileName) bool {
		original := s.present[name]
		if original == nil || original.isBlank() {
			return false
		}
		holds, err := s.holds(file, original)
		return holds || err != nil || file.Size < original.Covered && !s.isClosed(f, file)
	})
}

// ancestorsOf returns the names that rotation may have made this one from: a.log.1 and a.log for a.log.1.gz, and a.log
// for a.1.log.
func ancestorsOf(name fileName) (names []fileName) {
	dir, base := path.Split(string(name))
	for end := len(base); end > 0; end = strings.LastIndexFunc(base[:end], isMark) {
		if end < len(base) {
			names = append(names, fileName(dir+base[:end]))
		}
		extension := path.Ext(base[:end])
		if stem := strings.TrimSuffix(base[:end], extension); path.Ext(stem) != "" {
			names = append(names, fileName(dir+strings.TrimSuffix(stem, path.Ext(stem))+extension))
		}
	}
	return names
}

// samePartition reports whether two names give a file's rows the same partition values.
func samePartition(a, b fileName) bool {
	valuesOf := func(name fileName) map[string]string {
		keys, values := partitionsIn(string(name))
		found := make(map[string]string, len(keys))
		for i, key := range keys {
			found[key] = values[i]
		}
		return found
	}
	return maps.Equal(valuesOf(a), valuesOf(b))
}
