package file

import (
	"cmp"
	"slices"
	"time"

	"github.com/culvert/culvert/runtime/connectors/file/internal/format"
)

const (
	// leastRemembered is how many files that have left a drop folder are remembered, unless it has held more at once.
	leastRemembered = 1000
	// clearedMemory is how long a file is remembered that post_sync_action has probably taken away.
	clearedMemory = time.Minute
)

// tracked is what a drop folder knows of one file. Its times are in nanoseconds since 1970.
type tracked struct {
	// version is the file at the last look. It began with Taken then.
	version
	Birth int64 `json:"birth,omitempty"`
	// Serial tells the file's splits from those of other files. Format 1 had none, and stored only the version.
	Serial int64 `json:"serial,omitempty"`
	// First is the name that the file was found under, if it has another now.
	First fileName `json:"first,omitempty"`

	// Taken is the content that is in splits, and Next the place after it. Covered is the size that it is stored in.
	Taken   digest      `json:"taken,omitzero"`
	Next    format.Part `json:"next,omitzero"`
	Covered int64       `json:"covered,omitempty"`
	// Skipped is set while all of a file is passed over: by start_mode = latest, or as Adopted from format 1. Sample
	// then stands in for Taken, which would mean reading it. Kept stays set, and keeps post_sync_action from those
	// rows.
	Skipped bool   `json:"skipped,omitempty"`
	Adopted bool   `json:"adopted,omitempty"`
	Sample  uint32 `json:"sample,omitempty"`
	Kept    bool   `json:"kept,omitempty"`

	// Changed is when this version was first seen, and Waiting since when there has been something to take.
	Changed int64 `json:"changed,omitempty"`
	Waiting int64 `json:"waiting,omitempty"`
	// Unfinished is set once all whole rows of this version are taken, and the rest may still be written to.
	Unfinished bool `json:"unfinished,omitempty"`

	// Asked counts the splits that were to clear this version away, and AskAgain is when the next is due.
	Asked    int   `json:"asked,omitempty"`
	AskAgain int64 `json:"ask_again,omitempty"`

	Lost loss `json:"lost,omitzero"`
}

// loss says when and how a file left the folder.
type loss struct {
	At int64 `json:"at"`
	// Recent is set until a later scan has had a good look at its directory. A listing takes time, so the first may
	// have missed a copy.
	Recent bool `json:"recent,omitempty"`
	// Overwritten says that the file is still there with other content, and Away that its directory went too.
	Overwritten bool `json:"overwritten,omitempty"`
	Away        bool `json:"away,omitempty"`
}

// folderState is what a drop folder knows of itself.
type folderState struct {
	Node  uint64 `json:"node,omitempty"`
	Birth int64  `json:"birth,omitempty"`
	// Most is the most files that it has held at once.
	Most int `json:"most,omitempty"`
	// Away is since when it has been missing.
	Away int64 `json:"away,omitempty"`
}

func (f *tracked) first() fileName { return cmp.Or(f.First, f.Name) }

func (f *tracked) isLost() bool { return f.Lost.At != 0 }

// isBlank reports whether nothing of the file has been dealt with.
func (f *tracked) isBlank() bool { return f.Covered == 0 }

// hasUnread reports whether a file that was begun was seen to hold more.
func (f *tracked) hasUnread() bool { return !f.isBlank() && f.Size > f.Covered }

// see records how the file is now.
func (f *tracked) see(now time.Time, file *openFile) {
	if first := f.first(); first != file.Name {
		f.First = first
	} else {
		f.First = ""
	}
	if !f.looksLike(file.version) {
		f.Changed, f.Unfinished = now.UnixNano(), false
	}
	if f.Size != file.Size {
		f.Asked = 0
	}
	f.version, f.Birth, f.Lost = file.version, file.inspection().Birth, loss{}
	f.AskAgain = 0
}

func elapsed(now time.Time, since int64) time.Duration { return now.Sub(time.Unix(0, since)) }

// forget drops the files that have left and need not be known again. Room is how many of those are remembered.
func forget(files []*tracked, now time.Time, room int) []*tracked {
	var times []int64
	files = slices.DeleteFunc(files, func(f *tracked) bool {
		if !f.isLost() {
			return false
		}
		if f.isBlank() || f.Asked > 0 && !f.Lost.Away && elapsed(now, f.Lost.At) > clearedMemory {
			return true
		}
		times = append(times, f.Lost.At)
		return false
	})
	excess := len(times) - room
	if excess <= 0 {
		return files
	}
	slices.Sort(times)
	newest := times[excess-1]
	return slices.DeleteFunc(files, func(f *tracked) bool {
		if excess == 0 || !f.isLost() || f.Lost.At > newest || f.hasUnread() {
			return false
		}
		excess--
		return true
	})
}
