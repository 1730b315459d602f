package file

import (
	"fmt"
	"path"

	"github.com/culvert/culvert/runtime/connector"
)

const manifestVersion = 1

// manifest is what a writer prepared: enough to publish the files without the job.
type manifest struct {
	Version int      `json:"version"`
	System  string   `json:"system,omitempty"`
	Root    fileName `json:"root"`
	series
	// Unique is as in [naming].
	Unique bool         `json:"unique,omitempty"`
	Files  []stagedFile `json:"files"`
}

// series is the names of published files: Stem, a number, and Suffix. Single is as in [naming].
type series struct {
	Stem   string `json:"stem"`
	Suffix string `json:"suffix"`
	Single bool   `json:"single,omitempty"`
}

type stagedFile struct {
	Staged string `json:"staged"`
	// Dir is where the file belongs, relative to the root.
	Dir  fileName `json:"dir,omitempty"`
	Size int64    `json:"size"`
	// Named is set when Dir includes the file's name.
	Named bool `json:"named,omitempty"`
}

func (f stagedFile) dir() string {
	if f.Named {
		return path.Dir(string(f.Dir))
	}
	return string(f.Dir)
}

func (s series) name(number int) string {
	if s.Single && number == 0 {
		return s.Stem + s.Suffix
	}
	return fmt.Sprintf("%s_%d%s", s.Stem, number, s.Suffix)
}

// delivery is a manifest with its place in the run.
type delivery struct {
	manifest
	target              int
	checkpoint, follows uint64
}

func (d delivery) entries() []entry {
	entries, numbers := make([]entry, len(d.Files)), map[string]int{}
	for i, f := range d.Files {
		e := entry{stagedFile: f, Checkpoint: d.checkpoint, Follows: d.follows}
		switch dir := alike(f.dir()); {
		case f.Named:
			e.Name = f.Dir
		case d.Unique:
			e.Name = fileName(path.Join(f.dir(), d.name(numbers[dir])))
			numbers[dir]++
		default:
			e.Series = &d.series
		}
		entries[i] = e
	}
	return entries
}

func deliveries(prepared []connector.Prepared) ([]delivery, error) {
	var all []delivery
	for _, p := range prepared {
		m, err := decode[manifest](p.Data)
		if err != nil {
			return nil, err
		}
		if m.Version != manifestVersion {
			return nil, connector.Permanent(
				fmt.Errorf("prepared files are described in the unknown format %d", m.Version))
		}
		all = append(all, delivery{m, p.Target, p.Checkpoint, p.Follows})
	}
	return all, nil
}
