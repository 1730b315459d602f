package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs"
)

const (
	// awayPatience is how long a file or a folder may be away before that fails the job.
	awayPatience = 10 * time.Second
	// verifiedPerSecond bounds the bytes of one file that are read again to see that it has only grown.
	verifiedPerSecond = 64 << 20
)

// scan is one look at a drop folder. It finds out which file is which, and cuts what is new in each into a split.
//
// The enumerator hears neither from readers nor of commits, so it settles the bytes of each split itself. Its state
// and its splits go into a checkpoint together, so each byte is in exactly one split.
type scan struct {
	*sourceTable
	ctx  context.Context
	fsys vfs.FS
	log  *slog.Logger
	now  time.Time

	listing listing
	folder  folderState
	// moved is set when the folder is a copy of the one that was last listed, so that no file has its old identity.
	moved bool
	// disturbed is set when a file could not be looked at as it was listed.
	disturbed bool
	// files are copies, since a scan that fails must leave the state as it was.
	files   []*tracked
	present map[fileName]*tracked
	// plain holds those of present that were begun before this scan, and are not compressed.
	plain   []*tracked
	lost    lostFiles
	serials int64
	splits  []position
}

// list lists the folder. After the start of the run, one that is missing counts as empty for a while, and for good if
// it is a file or may have been cleared away.
func (s *scan) list(again bool) (err error) {
	s.listing, err = s.searchAfresh(s.ctx, s.fsys, s.log)
	if !again || !errors.Is(err, fs.ErrNotExist) {
		s.folder.Away = 0
		return err
	}
	s.folder.Away = cmp.Or(s.folder.Away, s.now.UnixNano())
	if s.isDirectory && s.afterCommit == keepFile && s.isOverdue(s.folder.Away) {
		return err
	}
	return nil
}

// isOverdue reports whether what was missed at that time has been away for too long. The time for which the job was
// down does not count: it may have come back then, and left again only now.
func (s *scan) isOverdue(missed int64) bool {
	return min(elapsed(s.now, missed), s.now.Sub(s.started)) >= awayPatience
}

// watch compares a listing of the folder with what was known. First is set at the start of the run.
func (s *scan) watch(first bool) error {
	s.identifyFolder()
	unknown, err := s.recognise()
	if err != nil {
		return err
	}
	for _, file := range unknown {
		s.serials++
		s.files = append(s.files, &tracked{version: version{Name: file.Name}, Serial: s.serials})
	}
	s.lost, s.present = s.indexLost(), make(map[fileName]*tracked, len(s.files))
	for _, f := range s.files {
		if f.isLost() {
			continue
		}
		if s.present[f.Name] = f; !f.isBlank() && s.packing.codecFor(f.Name) == nil {
			s.plain = append(s.plain, f)
		}
	}
	for _, listed := range slices.Concat(s.listing.others, s.listing.files) {
		if f := s.present[listed.Name]; f != nil {
			if err := s.attend(f, listed, first && s.skipPresent); err != nil {
				return err
			}
		}
	}
	if err := s.checkLost(); err != nil {
		return err
	}
	for _, f := range s.files {
		f.Lost.Recent = f.Lost.Recent && (f.Lost.At == s.now.UnixNano() || s.disturbed || !s.hasDirectoryOf(f))
	}
	s.folder.Most = max(s.folder.Most, len(s.present))
	s.files = forget(s.files, s.now, max(s.folder.Most, leastRemembered))
	return nil
}

func (s *scan) hasDirectoryOf(f *tracked) bool { return s.listing.dirs[path.Dir(string(f.Name))] }

func (s *scan) identifyFolder() {
	if s.listing.root == 0 {
		return
	}
	var birth int64
	// Not every file system opens directories.
	if dir, err := s.fsys.Open(s.location.Path); err == nil {
		defer dir.Close()
		if inspector := vfs.InspectorOf(dir); inspector != nil {
			birth = inspector.Inspect().Birth
		}
	}
	s.moved = s.folder.Node != 0 && (s.folder.Node != s.listing.root || s.folder.Birth != birth)
	s.folder.Node, s.folder.Birth = s.listing.root, birth
}

// with opens a listed file. If that is gone, or changes in a way that spoils the look at it, the next scan will tell.
func (s *scan) with(listed version, use func(*openFile) error) error {
	file, err := s.open(s.fsys, listed)
	if err != nil {
		s.disturbed = true
		return unlessMissing(err)
	}
	defer file.close()
	s.disturbed = s.disturbed || file.Node != listed.Node
	if err = use(file); err != nil {
		if now, statErr := s.fsys.Stat(string(listed.Name)); errors.Is(statErr, fs.ErrNotExist) ||
			statErr == nil && versionOf(string(listed.Name), now) != file.version {
			s.disturbed = true
			return s.ctx.Err()
		}
	}
	return file.explain(err)
}

// recognise finds each known file again, under any name, or marks it as lost. It returns the files that are left over.
func (s *scan) recognise() (unknown []version, err error) {
	all := slices.Concat(s.listing.files, s.listing.others)
	byName, byNode := make(map[fileName]version, len(all)), map[uint64][]version{}
	for _, listed := range all {
		if byName[listed.Name] = listed; listed.Node != 0 {
			byNode[listed.Node] = append(byNode[listed.Node], listed)
		}
	}
	claimed := make(map[fileName]bool, len(all))
	var changed []*tracked
	for _, f := range s.files {
		if !f.isLost() && f.Serial > 0 && byName[f.Name] == f.version {
			claimed[f.Name] = true
		} else {
			changed = append(changed, f)
		}
	}
	// The latest first, since older files may have had the same node.
	for _, f := range slices.Backward(changed) {
		found := fileAbsent
		candidates := byNode[f.Node]
		if same, listed := byName[f.Name]; listed && same.Node == f.Node {
			candidates = slices.Concat([]version{same}, candidates)
		}
		if f.Serial == 0 {
			candidates = nil
			found, err = s.adopt(f, byName)
		}
		for _, candidate := range candidates {
			if err == nil && found == fileAbsent && !claimed[candidate.Name] && !f.Lost.Overwritten {
				found, err = s.compare(f, candidate)
			}
		}
		switch {
		case err != nil:
			return nil, err
		case found == fileSame:
			claimed[f.Name] = true
		case !f.isLost() || found == fileOverwritten:
			f.Lost = loss{At: s.now.UnixNano(), Recent: true, Overwritten: found == fileOverwritten}
		}
		f.Lost.Away = f.Lost.Away || f.Lost.Recent && !s.hasDirectoryOf(f)
	}
	for _, listed := range s.listing.files {
		isLink := func(other version) bool { return claimed[other.Name] && samePartition(other.Name, listed.Name) }
		if !claimed[listed.Name] && !slices.ContainsFunc(byNode[listed.Node], isLink) {
			unknown, claimed[listed.Name] = append(unknown, listed), true
		}
	}
	return unknown, nil
}

// likeness is how a listed file relates to a known one.
type likeness int

const (
	fileAbsent likeness = iota
	fileSame
	fileOverwritten
)

// compare finds out whether a listed file is f, which has the same node, and brings f up to date if so.
func (s *scan) compare(f *tracked, listed version) (found likeness, err error) {
	err = s.with(listed, func(file *openFile) error {
		switch {
		case !s.isSame(f, file):
			return nil
		case file.Name == f.Name && !f.isLost() && file.Size >= f.Size && f.Asked == 0 &&
			elapsed(s.now, f.Changed) < time.Duration(f.Taken.Length/verifiedPerSecond)*time.Second:
			found = fileSame
			return nil
		}
		holds, err := s.holds(file, f)
		switch {
		case err != nil:
		case holds:
			found = fileSame
			f.see(s.now, file)
		case f.Node != 0:
			found = fileOverwritten
		}
		return err
	})
	return found, err
}

// isSame reports whether an open file has the identity of f.
func (s *scan) isSame(f *tracked, file *openFile) bool {
	switch {
	case file.Node != f.Node || file.inspection().Birth != f.Birth:
		return false
	case f.Birth != 0:
		return true
	case f.Node == 0 && f.isLost():
		// Only a name is left to go by, which is for [scan.inherit] to judge.
		return false
	}
	// The node may have passed to a new file. That is likely if the old one was to be cleared away.
	return f.Asked == 0 || file.Modified == f.Modified || !f.isLost() && file.Size > f.Size
}

// holds reports whether a file begins with all that was dealt with of f.
func (s *scan) holds(file *openFile, f *tracked) (bool, error) {
	if !f.Skipped {
		return file.beginsWith(s.ctx, f.Taken)
	}
	if file.Size < f.Covered || f.Node == 0 && !f.Adopted {
		return file.Size == f.Covered && file.Revision == f.Revision, nil
	}
	sample, err := sampleOf(file.content, f.Covered)
	return sample == f.Sample, err
}

// adopt takes over a file that format 1 of the state knows only by its name, size and time.
func (s *scan) adopt(f *tracked, byName map[fileName]version) (found likeness, err error) {
	s.serials++
	f.Serial, f.Adopted = s.serials, true
	listed, named := byName[f.Name]
	if !named || !listed.looksLike(f.version) {
		if s.afterCommit != keepFile {
			// It was cleared away, and what has its name is new.
			return fileAbsent, nil
		}
		renamed := slices.IndexFunc(s.listing.files, f.looksLike)
		switch {
		case renamed >= 0:
			listed = s.listing.files[renamed]
		case !named || listed.Size < f.Size:
			return fileAbsent, nil
		case !s.ignoreMissing:
			return fileAbsent, connector.Permanent(fmt.Errorf("%s has changed since an earlier release read %d bytes of it, "+
				"and that release kept too little to tell how; move it away and drop its unread rows as a new file, "+
				"or set ignore_missing_files = true to pass over what it holds now", f.Name, f.Size))
		}
	}
	err = s.with(listed, func(file *openFile) error {
		f.see(s.now, file)
		found = fileSame
		return s.skip(f, file)
	})
	return found, err
}

// checkLost fails when rows that were seen have left the folder unread, and have not turned up in another file.
func (s *scan) checkLost() error {
	for _, f := range s.files {
		if !f.isLost() || !f.hasUnread() || !s.isOverdue(f.Lost.At) {
			continue
		}
		if err := s.missing(s.log, f.Name); err != nil {
			return err
		}
		f.Size = f.Covered
	}
	return nil
}

// missing fails for a file that has gone with rows that were not read, unless the job allows that.
func (t *sourceTable) missing(log *slog.Logger, name fileName) error {
	if t.ignoreMissing {
		log.Warn("a file was removed or replaced before all of it was read, and is passed over", "file", string(name))
		return nil
	}
	return connector.Permanent(fmt.Errorf("%s was removed or replaced before all of it was read; "+
		"put it back, or set ignore_missing_files = true to go on without those rows", name))
}
