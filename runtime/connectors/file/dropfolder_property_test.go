package file_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/vfs"
	"github.com/culvert/culvert/runtime/vfs/memfs"
)

var (
	seeds     = flag.Int("seeds", 6, "how many seeds drive a drop folder under each post_sync_action")
	firstSeed = flag.Int("first-seed", 0, "the first of them")
)

// The folder is on the local disk, so identities and open files are the kernel's. The clock is fake, and the job's
// state and target are in memory. Producers act between any two of the job's file operations, and so do kills.
//
// With most seeds no producer takes a row away before it is committed, and the job must not fail. With every third they
// may. The job may then fail, naming the file, and only those rows may be missing.
func TestDropFolderUnderAnyProducers(t *testing.T) {
	needsToSeeWriters(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		for _, action := range everyAction {
			t.Run(fmt.Sprint(seed, "/", action[:4]), func(t *testing.T) {
				t.Chdir(t.TempDir())
				require.NoError(t, os.MkdirAll("in/sub", 0o700))
				synctest.Test(t, func(t *testing.T) { newWorld(t, seed, action).play() })
			})
		}
	}
}

const logHeader = "id,text\n"

type world struct {
	*testing.T
	job      string
	clears   bool
	careless bool

	// mu keeps the producers' steps whole, and guards all below.
	mu     sync.Mutex
	random *rand.Rand
	logs   []*producer
	// written holds each row's text by its id, and forfeit the rows that a producer took away.
	written, forfeit map[string]string
	// times gives the fake time for each time of modification.
	times   map[int64]time.Time
	names   int
	calm    bool
	away    time.Time
	story   []string
	process *memfs.FS
}

// producer writes rows under one name, in pieces of any size.
type producer struct {
	name string
	// held is its file while it keeps that open, and unwritten the rest of the row that it began then.
	held      *os.File
	unwritten string
	began     time.Time
}

func newWorld(t *testing.T, seed int, action string) *world {
	w := &world{
		T: t, random: rand.New(rand.NewPCG(uint64(seed), 15)), clears: action != "none", careless: seed%3 == 2,
		written: map[string]string{}, forfeit: map[string]string{}, times: map[int64]time.Time{}, process: memfs.New(),
		logs: []*producer{{name: "in/a.csv"}, {name: "in/b.csv"}, {name: "in/sub/c.csv"}},
	}
	w.job = fmt.Sprintf(`env { job.mode = STREAMING, parallelism = %d, shards = %d, checkpoint.interval = %d }
		source { Folder { path = in, file_format_type = csv, csv_use_header_line = true, file_split_size = 40
			schema { fields { id = string, text = string } }, post_sync_action = %s } }
		sink { Target { path = out, file_format_type = json } }`,
		1+w.random.IntN(3), 1+w.random.IntN(4)/3, 500+w.random.IntN(4000), action)
	return w
}

func (w *world) play() {
	defer func() {
		if w.Failed() {
			w.Log(w.job, "\n", strings.Join(w.story, "\n"))
		}
	}()
	run := w.start()
	for range 150 {
		w.mu.Lock()
		w.produce()
		pause := time.Duration(w.random.ExpFloat64() * float64(700*time.Millisecond))
		w.mu.Unlock()
		time.Sleep(min(pause, 4*time.Second))
		if run = w.restartIfKilled(run); run == nil {
			break
		}
	}
	w.mu.Lock()
	w.calm = true
	w.bringBack()
	for _, p := range w.logs {
		w.close(p)
	}
	w.mu.Unlock()
	for waited := 0; run != nil && waited < 15; waited++ {
		time.Sleep(10 * time.Second)
		run = w.restartIfKilled(run)
	}
	if run != nil {
		run.Cancel()
		require.Equal(w, engine.Cancelled, run.Wait().Status)
	}
	w.verify(run != nil)
}

func (w *world) verify(complete bool) {
	arrived := map[string]bool{}
	for _, line := range linesOf(tree(w.T, w.process.Restart(), "out", false)) {
		id := strings.Split(line, `"`)[3]
		require.Equal(w, fmt.Sprintf(`{"id":%q,"text":%q}`, id, w.written[id]), line, "only whole rows arrive")
		require.False(w, arrived[id], "%s arrived twice", id)
		arrived[id] = true
	}
	for id := range w.written {
		require.True(w, arrived[id] || w.forfeit[id] != "" || !complete, "%s is lost", id)
	}
	if complete && w.clears {
		for name, content := range tree(w.T, vfs.Local(), "in", true) {
			require.Empty(w, content, "%s was not cleared away", name)
		}
	}
}

func (w *world) start() *engine.Run {
	w.mu.Lock()
	process := w.process.Restart()
	w.process = process
	w.mu.Unlock()
	job, err := engine.Parse(w.Context(), "job.conf", []byte(w.job), engine.LoadOptions{
		Plugins: []connector.Plugin{
			file.On("Folder", &busyDisk{vfs.Local(), w, process}).Source(), file.On("Target", process).Sink(),
		},
		Log: slog.New(slog.DiscardHandler),
	})
	var run *engine.Run
	if err == nil {
		run, err = job.Start(w.Context(), engine.RunOptions{State: engine.State{FS: process, Dir: "state"}})
	}
	if isDead(process) && err != nil {
		return w.start()
	}
	require.NoError(w, err)
	return run
}

func isDead(process *memfs.FS) bool {
	_, err := process.Stat(".")
	return err != nil
}

// restartIfKilled returns nil once the job has failed by itself. It may leave a killed one down for a while.
func (w *world) restartIfKilled(run *engine.Run) *engine.Run {
	w.mu.Lock()
	dead, staysDown := isDead(w.process), !w.calm && w.random.IntN(3) > 0
	w.mu.Unlock()
	if dead {
		run.Cancel()
		if run.Wait(); staysDown {
			return run
		}
		return w.start()
	}
	select {
	case <-run.Done():
		err := run.Wait().Err
		require.NotEmpty(w, w.forfeit, "the job failed: %v", err)
		require.Regexp(w, `in/\S+ was removed or replaced before all of it was read`, err.Error())
		return nil
	default:
		return run
	}
}

func (w *world) tell(words ...string) {
	w.story = append(w.story, time.Now().Format("04:05.000 ")+strings.Join(words, " "))
}

// must passes over a file that the job has cleared away, as producers do.
func (w *world) must(errs ...error) {
	if err := errors.Join(errs...); err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.Error(err)
	}
}

func (w *world) newRow() string {
	id := fmt.Sprintf("r%04d", len(w.written))
	w.tell("make", id)
	w.written[id] = []string{"abcde", "a\nb,c"}[w.random.IntN(2)]
	return id + `,"` + w.written[id] + "\"\n"
}

// newName derives a name, as rotation does.
func (w *world) newName(name string) string {
	w.names++
	return fmt.Sprint(name, ".", w.names)
}

func (w *world) produce() {
	if !w.away.IsZero() && time.Since(w.away) > 2*time.Second {
		w.bringBack()
	}
	for _, p := range w.logs {
		// A writer that closes its file within a row has only so long.
		if p.held == nil && p.unwritten != "" && time.Since(p.began) > 10*time.Second && w.reaches(p) {
			w.write(p, len(p.unwritten))
		}
	}
	p := w.logs[w.random.IntN(len(w.logs))]
	if !w.reaches(p) {
		return
	}
	steps := []func(*producer){
		w.writeSome, w.writeSome, w.writeSome, w.writeSome, w.writeSome, w.writeSome, w.hold, w.close, w.deliver,
		w.touch, w.rename, w.copyAndTruncate, w.compress, w.synchronise, w.replace, w.takeAway,
	}
	steps[w.random.IntN(len(steps))](p)
	w.stampTimes("in")
}

func (w *world) reaches(p *producer) bool { return w.away.IsZero() || path.Dir(p.name) == "in" }

func (w *world) stampTimes(dir string) {
	entries, _ := vfs.Local().List(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			w.stampTimes(path.Join(dir, entry.Name()))
		}
		w.fake(entry)
	}
}

func (w *world) writeSome(p *producer) {
	if p.unwritten == "" {
		p.unwritten, p.began = w.newRow()+w.newRow(), time.Now()
	}
	w.write(p, min(1+w.random.IntN(50), len(p.unwritten)))
}

func (w *world) write(p *producer, count int) {
	var err error
	out := p.held
	if out == nil {
		if out, err = openToAppend(p.name); err != nil {
			w.Error(err)
			return
		}
		defer out.Close()
	}
	text := p.unwritten[:count]
	if info, _ := out.Stat(); info.Size() == 0 {
		text = logHeader + text
	}
	_, err = out.WriteString(text)
	w.must(err)
	w.tell("write", p.name, fmt.Sprintf("%q", text))
	p.unwritten = p.unwritten[count:]
}

func (w *world) hold(p *producer) {
	if p.held == nil {
		var err error
		p.held, err = openToAppend(p.name)
		w.must(err)
		w.tell("hold", p.name)
	}
}

func (w *world) close(p *producer) {
	if p.unwritten != "" {
		w.write(p, len(p.unwritten))
	}
	if p.held != nil {
		w.must(p.held.Close())
		w.tell("close", p.name)
		p.held = nil
	}
}

// deliver drops a whole file, whose last row may have no line end.
func (w *world) deliver(*producer) {
	name, text := w.newName("in/delivery"), logHeader+w.newRow()+w.newRow()
	w.must(os.WriteFile("next", []byte(text[:len(text)-w.random.IntN(2)]), 0o600), os.Rename("next", name))
	w.tell("deliver", name)
}

func (w *world) touch(p *producer) {
	w.must(unix.Utimes(p.name, nil))
	w.tell("touch", p.name)
}

// rename rotates the file. A writer that holds it goes on there until it closes it.
func (w *world) rename(p *producer) {
	if p.held == nil {
		w.close(p)
	}
	name := w.newName(p.name)
	w.must(os.Rename(p.name, name))
	w.tell("rename", p.name, name)
}

// rewrite closes the file and passes on its content, if it has any.
func (w *world) rewrite(p *producer, how string, change func(content string) error) {
	w.close(p)
	if content, _ := os.ReadFile(p.name); len(content) > 0 {
		w.must(change(string(content)))
		w.tell(how, p.name, fmt.Sprint(w.names))
	}
}

func (w *world) copyAndTruncate(p *producer) {
	w.rewrite(p, "copy and truncate", func(content string) error {
		return errors.Join(appendTo(w.newName(p.name), content), os.Truncate(p.name, 0))
	})
}

func (w *world) compress(p *producer) {
	w.rewrite(p, "compress", func(content string) error {
		return errors.Join(appendTo(w.newName(p.name)+".gz", compressed(w.T, "gzip", content)), os.Remove(p.name))
	})
}

// synchronise puts a longer copy in the file's place, as rsync does.
func (w *world) synchronise(p *producer) {
	w.rewrite(p, "synchronise", func(content string) error {
		return errors.Join(os.WriteFile("next", []byte(content+w.newRow()), 0o600), os.Rename("next", p.name))
	})
}

// replace puts as many other rows in the file's place, with its time.
func (w *world) replace(p *producer) {
	w.rewrite(p, "replace", func(content string) error {
		committed, text := strings.Join(linesOf(tree(w.T, w.process.Restart(), "out", false)), ""), logHeader
		var ids []string
		for id := range w.written {
			if strings.Contains(content, id) {
				ids = append(ids, id)
			}
		}
		unread := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return strings.Contains(committed, id) })
		if len(unread) > 0 && !w.careless {
			return nil
		}
		for _, id := range unread {
			w.forfeit[id] = p.name
		}
		for range ids {
			text += w.newRow()
		}
		return []func(name, text string) error{replace, overwrite}[w.random.IntN(2)](p.name, text)
	})
}

func (w *world) takeAway(p *producer) {
	if path.Dir(p.name) != "in" {
		w.must(os.Rename("in/sub", "away"))
		w.away = time.Now()
		w.tell("take the subfolder away")
	}
}

func (w *world) bringBack() {
	if !w.away.IsZero() {
		w.must(os.Rename("away", "in/sub"))
		w.away = time.Time{}
		w.tell("bring the subfolder back")
	}
}

// fakeInfo has its time of modification by the fake clock.
type fakeInfo struct {
	fs.FileInfo
	modified time.Time
}

func (i fakeInfo) ModTime() time.Time { return i.modified }
func (i fakeInfo) Sys() any           { return vfs.IdentityOf(i.FileInfo) }

func (w *world) fake(info fs.FileInfo) fs.FileInfo {
	key := info.ModTime().UnixNano()
	if _, known := w.times[key]; !known {
		w.times[key] = time.Now().Add(-time.Duration(len(w.times)))
	}
	return fakeInfo{info, w.times[key]}
}

// busyDisk is the local disk as one process of the job sees it.
type busyDisk struct {
	vfs.FS
	world   *world
	process *memfs.FS
}

// do may let a producer act, or kill the process, before an operation. Changes are the likelier places.
func (d *busyDisk) do(change string, operation func() error) error {
	w, odds := d.world, 60
	w.mu.Lock()
	defer w.mu.Unlock()
	if change != "" {
		odds = 3
	}
	if !w.calm && w.random.IntN(odds) == 0 {
		w.produce()
		for _, p := range w.logs {
			// A file that is written at the very moment of its clearing may be put back under another name.
			if change != "" && p.held == nil && w.reaches(p) {
				w.close(p)
			}
		}
	}
	if !w.calm && w.random.IntN(4*odds) == 0 && !isDead(d.process) {
		w.tell("kill")
		d.process.Kill()
	}
	if isDead(d.process) {
		return memfs.ErrCrashed
	}
	err := operation()
	if change != "" {
		w.tell("job:", change, fmt.Sprint(err))
	}
	return err
}

func (d *busyDisk) describe(stat func() (fs.FileInfo, error)) (info fs.FileInfo, err error) {
	err = d.do("", func() error {
		if info, err = stat(); err == nil {
			info = d.world.fake(info)
		}
		return err
	})
	return info, err
}

func (d *busyDisk) Stat(name string) (fs.FileInfo, error) {
	return d.describe(func() (fs.FileInfo, error) { return d.FS.Stat(name) })
}

func (d *busyDisk) List(dir string) (infos []fs.FileInfo, err error) {
	err = d.do("", func() error {
		infos, err = d.FS.List(dir)
		for i, info := range infos {
			infos[i] = d.world.fake(info)
		}
		return err
	})
	return infos, err
}

func (d *busyDisk) Open(name string) (reader vfs.Reader, err error) {
	if err = d.do("", func() error { reader, err = d.FS.Open(name); return err }); err != nil {
		return nil, err
	}
	return &busyFile{reader, vfs.InspectorOf(reader), d}, nil
}

func (d *busyDisk) Rename(from, to string) error {
	return d.do("rename "+from+" "+to, func() error { return d.FS.Rename(from, to) })
}

func (d *busyDisk) Publish(from, to string) error {
	return d.do("publish "+from+" "+to, func() error { return d.FS.Publish(from, to) })
}

func (d *busyDisk) Remove(name string) error {
	return d.do("remove "+name, func() error { return d.FS.Remove(name) })
}

func (d *busyDisk) MkdirAll(dir string) error { return os.MkdirAll(dir, 0o700) }

func (d *busyDisk) SyncDir(string) error { return nil }

type busyFile struct {
	vfs.Reader
	vfs.Inspector
	disk *busyDisk
}

func (f *busyFile) Stat() (fs.FileInfo, error) { return f.disk.describe(f.Inspector.Stat) }

func (f *busyFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do("", func() error { n, err = f.Reader.ReadAt(p, offset); return err })
	return n, err
}
