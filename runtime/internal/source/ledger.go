package source

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/internal/checkpoint"
)

// Share tells how much of a source's input is read, in the source's own unit. It outlives attempts.
type Share struct {
	Done, Left atomic.Int64
}

// ledger knows where each split of a source is: pending, parked with its isolated table, on its way to a reader,
// owned by one, or finished. Readers and the coordinator share it, so their events need carry no splits.
type ledger struct {
	isolated    func(table string) bool
	multiplexed bool
	share       *Share
	// keepsCopied is set if finished splits go on into copied.
	keepsCopied bool

	mu         sync.Mutex
	enumerator []byte
	undivided  int64
	pending    []checkpoint.Split
	parked     []checkpoint.Split
	copied     []checkpoint.Split
	readers    []account
	// known holds the id of every split above, with its entry once it was handed out.
	known map[string]*entry
}

// account is one reader's splits.
type account struct {
	// entries keeps a finished split until a completed checkpoint has recorded that.
	entries    []*entry
	arriving   []*entry
	unfinished int
}

// entry is a split that was handed to a reader.
type entry struct {
	reader int
	// base is the split as the last completed checkpoint has it, or as it was handed out since.
	base checkpoint.Split
	now  standing
	// cut is how it stood when its reader last passed a barrier on, or nil if it came later.
	cut *standing
}

type standing struct {
	split    checkpoint.Split
	finished bool
}

func newLedger(saved checkpoint.SourceState, readers int, multiplexed bool, isolated func(string) bool,
	share *Share,
) *ledger {
	l := &ledger{
		isolated: isolated, multiplexed: multiplexed, share: share,
		enumerator: saved.Enumerator, pending: slices.Clone(saved.Splits),
		readers: make([]account, readers), known: make(map[string]*entry, len(saved.Splits)),
	}
	var left int64
	for _, split := range saved.Splits {
		l.known[split.ID] = nil
		left += split.Size
	}
	share.Done.Store(saved.Done)
	share.Left.Store(left)
	return l
}

// keepCopied has every checkpoint hold the finished splits, beginning with those of an earlier one.
func (l *ledger) keepCopied(saved []checkpoint.Split) {
	l.keepsCopied, l.copied = true, slices.Clone(saved)
}

// add records a discovery. Its splits and its state go into checkpoints together or not at all.
func (l *ledger) add(splits []checkpoint.Split, state []byte, undivided int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	grown := undivided - l.undivided
	for _, split := range splits {
		l.known[split.ID] = nil
		grown += split.Size
	}
	l.pending, l.undivided = append(l.pending, splits...), undivided
	if state != nil {
		l.enumerator = state
	}
	l.share.Left.Add(grown)
}

func (l *ledger) has(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, found := l.known[id]
	return found
}

func (l *ledger) backlog() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pending)
}

// distribute hands pending splits to readers that can take them, and returns which got any.
func (l *ledger) distribute() (served []int, idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pending) > 0 {
		split := l.pending[0]
		if l.isolated(split.Table) {
			l.pending, l.parked = l.pending[1:], append(l.parked, split)
			continue
		}
		reader := l.leastBusy()
		to := &l.readers[reader]
		if to.unfinished > 0 && !l.multiplexed {
			break
		}
		e := &entry{reader: reader, base: split, now: standing{split: split}}
		l.pending, l.known[split.ID] = l.pending[1:], e
		to.entries, to.arriving = append(to.entries, e), append(to.arriving, e)
		to.unfinished++
		if !slices.Contains(served, reader) {
			served = append(served, reader)
		}
	}
	return served, !slices.ContainsFunc(l.readers, func(a account) bool { return a.unfinished > 0 })
}

func (l *ledger) leastBusy() int {
	least := 0
	for i := range l.readers {
		if l.readers[i].unfinished < l.readers[least].unfinished {
			least = i
		}
	}
	return least
}

// take returns the splits that were on their way to a reader, and whether it has anything left to read.
func (l *ledger) take(reader int) (arrived []checkpoint.Split, busy bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := &l.readers[reader]
	for _, e := range own.arriving {
		if !e.now.finished {
			arrived = append(arrived, e.now.split)
		}
	}
	own.arriving = nil
	return arrived, own.unfinished > 0
}

// advance records what a reader has sent on.
func (l *ledger) advance(reader int, progress []connector.Progress) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range progress {
		e := l.known[p.Split]
		if e == nil || e.reader != reader || e.now.finished {
			return connector.Permanent(
				fmt.Errorf("the reader reported progress on split %q, which it does not own", p.Split))
		}
		if p.Finished {
			p.Size = 0
			l.readers[reader].unfinished--
		}
		read := e.now.split.Size - p.Size
		l.share.Done.Add(max(read, 0))
		l.share.Left.Add(-read)
		e.now.split.Size, e.now.finished = p.Size, p.Finished
		if p.Position != nil {
			e.now.split.Position = p.Position
		}
	}
	return nil
}

// tableOf returns the table of the split that progress is about or, failing that, of the one a reader was given last.
func (l *ledger) tableOf(reader int, progress []connector.Progress) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(progress) > 0 && l.known[progress[0].Split] != nil {
		return l.known[progress[0].Split].base.Table
	}
	entries := l.readers[reader].entries
	return entries[len(entries)-1].base.Table
}

// drop ends a reader's work on an isolated table. Every later checkpoint rewinds those splits to their base.
func (l *ledger) drop(reader int, table string) (idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := &l.readers[reader]
	for _, e := range own.entries {
		if e.base.Table == table && !e.now.finished {
			e.now.finished = true
			own.unfinished--
		}
	}
	return own.unfinished == 0
}

// cut records where a reader stands as it passes a barrier on.
func (l *ledger) cut(reader int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.readers[reader].entries {
		now := e.now
		e.cut = &now
	}
}

// snapshot returns the state at the barrier that every reader has just cut.
func (l *ledger) snapshot() checkpoint.SourceState {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := checkpoint.SourceState{Enumerator: l.enumerator, Done: l.share.Done.Load()}
	for _, own := range l.readers {
		for _, e := range own.entries {
			state.Undo = append(state.Undo, e.base)
			if e.cut.finished {
				state.Finished = append(state.Finished, e.cut.split)
			} else {
				state.Splits = append(state.Splits, e.cut.split)
			}
		}
	}
	state.Splits = slices.Concat(state.Splits, l.pending, l.parked)
	if l.keepsCopied {
		state.Copied = slices.Concat(l.copied, state.Finished)
	}
	return state
}

// settle makes the last snapshot the base of every table that the completed checkpoint did not leave behind.
func (l *ledger) settle(leftBehind map[string]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.readers {
		own := &l.readers[i]
		own.entries = slices.DeleteFunc(own.entries, func(e *entry) bool {
			if e.cut == nil || leftBehind[e.base.Table] {
				return false
			}
			e.base = e.cut.split
			if e.cut.finished {
				delete(l.known, e.base.ID)
				if l.keepsCopied {
					l.copied = append(l.copied, e.base)
				}
			}
			return e.cut.finished
		})
	}
}

// stored returns a connector's split as checkpoints hold it. A source of one table need not name it.
func stored(split connector.Split, onlyTable string) checkpoint.Split {
	split.Table = cmp.Or(onlyTable, split.Table)
	return checkpoint.Split(split)
}
