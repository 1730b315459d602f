package runs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/internal/checkpoint"
	"github.com/culvert/culvert/runtime/internal/envelope"
	"github.com/culvert/culvert/runtime/internal/plan"
	"github.com/culvert/culvert/runtime/vfs"
)

// A series is what the runs of one source hand on to each other, whatever their job ids. It outlives those runs.
//
//	DIR/series/NAME/head                 the latest run, and what it inherited
//	DIR/series/NAME/RUN-PIPELINE-EPOCH   what one attempt of that run has reached, ending in .provisional while it is
//	DIR/series/ALIAS.alias               the NAME that a description of the job last stood for
//
// Each file has one writer. A replaced attempt can only write a file that a later one overrides, or that nobody reads.
const (
	headFile          = "head"
	aliasEnding       = ".alias"
	provisionalEnding = ".provisional"
)

var (
	headFormat  = envelope.Format[Head]{Name: "culvert-series", Version: 1}
	reachFormat = envelope.Format[Reach]{Name: "culvert-series-reach", Version: 1}
	aliasFormat = envelope.Format[string]{Name: "culvert-series-alias", Version: 1}
)

// Splits holds splits by their ids.
type Splits map[string]checkpoint.Split

// Head describes the latest run of a series.
type Head struct {
	// Names are the series' own name, and then the aliases that the run had.
	Names []string `json:"names"`
	// Serial is higher than that of every head which the run could have continued from.
	Serial uint64 `json:"serial"`
	Job    string `json:"job"`
	Run    string `json:"run"`
	// Consumer is that of [connector.SourceInfo].
	Consumer string `json:"consumer,omitempty"`
	// Previous is the job of the run before, and Inherited where the runs before got to.
	Previous  string `json:"previous,omitempty"`
	Inherited Splits `json:"inherited,omitempty"`
	// Rewound is that of [connector.Series].
	Rewound bool `json:"rewound,omitempty"`
	// ID and File are those of the run's [Identity], and Source is the source's key.
	ID     string `json:"id,omitempty"`
	File   string `json:"file,omitempty"`
	Source string `json:"source,omitempty"`
	// Outline and Dates are those of [plan.Series].
	Outline plan.Outline      `json:"outline,omitzero"`
	Dates   map[string]string `json:"dates,omitempty"`
}

// Reach is how far one attempt has got.
type Reach struct {
	Splits Splits `json:"splits"`
	// Provisional is set while the rows up to there cannot be seen yet. No later run continues from such a reach.
	Provisional bool `json:"provisional,omitempty"`
	// Void is set when a target has lost rows of the run. The next run then starts where this one did.
	Void bool `json:"void,omitempty"`
	// Concluded is set when a shard has done its part of a refresh, for all tables but the Isolated ones.
	Concluded bool            `json:"concluded,omitempty"`
	Isolated  map[string]bool `json:"isolated,omitempty"`
}

// SeriesName makes a name or an alias of the parts of a description.
func SeriesName(parts ...string) string { return digest(parts...) }

func (d Directory) seriesPath(parts ...string) string {
	return path.Join(d.Path, "series", path.Join(parts...))
}

func readSealed[T Head | Reach | string](d Directory, format envelope.Format[T], name string) (value T, err error) {
	content, err := vfs.ReadFile(d.FS, name)
	if err != nil {
		return value, err
	}
	if value, err = format.Open(content); err != nil {
		return value, fmt.Errorf("%s: %w", name, err)
	}
	return value, nil
}

func writeSealed[T Head | Reach | string](d Directory, format envelope.Format[T], name string, value T) error {
	content, err := format.Seal(value)
	if err != nil {
		return err
	}
	return vfs.WriteFile(d.FS, name, content)
}

// Head returns the head of a series. The error matches fs.ErrNotExist if there is none.
func (d Directory) Head(series string) (Head, error) {
	return readSealed(d, headFormat, d.seriesPath(series, headFile))
}

// Heads returns the heads of the series whose latest runs had one of these names.
func (d Directory) Heads(names []string) (heads []Head, err error) {
	for _, name := range names {
		series, err := readSealed(d, aliasFormat, d.seriesPath(name+aliasEnding))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		head, err := d.Head(series)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if slices.Contains(head.Names, name) {
			heads = append(heads, head)
		}
	}
	return heads, nil
}

// HeadsOf returns the heads that a source of a job file has left. One that is damaged only concerns its own series.
func (d Directory) HeadsOf(file, source string) (heads []Head, err error) {
	names, err := d.names(d.seriesPath())
	for _, name := range names {
		if strings.HasSuffix(name, aliasEnding) {
			continue
		}
		if head, err := d.Head(name); err == nil && head.File == file && head.Source == source {
			heads = append(heads, head)
		}
	}
	return heads, err
}

// Begin makes a run the head of its series, and removes what other runs have left there.
func (d Directory) Begin(head Head) error {
	series := head.Names[0]
	if err := d.FS.MkdirAll(d.seriesPath(series)); err != nil {
		return err
	}
	if err := writeSealed(d, headFormat, d.seriesPath(series, headFile), head); err != nil {
		return err
	}
	for _, alias := range head.Names {
		if err := writeSealed(d, aliasFormat, d.seriesPath(alias+aliasEnding), series); err != nil {
			return err
		}
	}
	files, err := d.names(d.seriesPath(series))
	for _, file := range files {
		if file != headFile && !strings.HasPrefix(file, head.Run+"-") {
			err = errors.Join(err, vfs.RemoveAll(d.FS, d.seriesPath(series, file)))
		}
	}
	return err
}

// Attempt is one attempt of a pipeline of a run.
type Attempt struct {
	Run      string
	Pipeline int
	Epoch    uint64
}

// SaveReach replaces the reach of an attempt.
func (d Directory) SaveReach(series string, by Attempt, reach Reach) error {
	file := fmt.Sprintf("%s-%d-%d", by.Run, by.Pipeline, by.Epoch)
	if reach.Provisional {
		file += provisionalEnding
	}
	return writeSealed(d, reachFormat, d.seriesPath(series, file), reach)
}

// EachReach visits the reaches of a run, those of later attempts last.
func (d Directory) EachReach(series, run string, visit func(Attempt, Reach)) error {
	files, err := d.names(d.seriesPath(series))
	if err != nil {
		return err
	}
	writers := map[string]Attempt{}
	for _, file := range files {
		by := Attempt{Run: run}
		if _, err := fmt.Sscanf(file, run+"-%d-%d", &by.Pipeline, &by.Epoch); err == nil {
			writers[file] = by
		}
	}
	byEpoch := func(a, b string) int { return cmp.Compare(writers[a].Epoch, writers[b].Epoch) }
	for _, file := range slices.SortedFunc(maps.Keys(writers), byEpoch) {
		reach, err := readSealed(d, reachFormat, d.seriesPath(series, file))
		if err != nil {
			return err
		}
		visit(writers[file], reach)
	}
	return nil
}

// Reached returns where the runs of a series have got to, its head included, and whether that is a step back.
func (d Directory) Reached(head Head) (reached Splits, rewound bool, err error) {
	own, void := Splits{}, false
	err = d.EachReach(head.Names[0], head.Run, func(_ Attempt, reach Reach) {
		if void = void || reach.Void; !reach.Provisional {
			maps.Copy(own, reach.Splits)
		}
	})
	if void {
		return head.Inherited, true, err
	}
	reached = Splits{}
	maps.Copy(reached, head.Inherited)
	maps.Copy(reached, own)
	return reached, head.Rewound && len(own) == 0, err
}
