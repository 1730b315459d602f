package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/connectors/file"
	"github.com/culvert/culvert/runtime/engine"
	"github.com/culvert/culvert/runtime/internal/storage"
	"github.com/culvert/culvert/runtime/vfs"
)

// Confinement is the directories of the local disk that jobs may use, with their links resolved.
type Confinement []string

// Confine checks that each directory exists.
func Confine(dirs []string) (Confinement, error) {
	c := make(Confinement, len(dirs))
	for i, dir := range dirs {
		if _, err := os.Stat(dir); err != nil {
			return nil, err
		}
		var err error
		if c[i], err = resolve(dir); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// resolve returns where a path leads, also if the end of it does not exist yet.
func resolve(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	if _, err := os.Lstat(name); err == nil {
		return "", fmt.Errorf("%s is a link that leads nowhere", name)
	}
	parent, err := resolve(filepath.Dir(name))
	return filepath.Join(parent, filepath.Base(name)), err
}

func (c Confinement) check(names ...string) error {
	for _, name := range names {
		// Cleaning such a path would skip a link that the kernel follows.
		if trimmed := strings.TrimLeft(name, "./"); slices.Contains(strings.Split(trimmed, "/"), "..") {
			return connector.Permanent(fmt.Errorf("%s has .. in it, which --allow-path does not permit", name))
		}
		resolved, err := resolve(name)
		if err != nil {
			return err
		}
		inside := func(dir string) bool {
			relative, err := filepath.Rel(dir, resolved)
			return err == nil && filepath.IsLocal(relative)
		}
		if !slices.ContainsFunc(c, inside) {
			return connector.Permanent(fmt.Errorf("%s is outside the directories that --allow-path permits", name))
		}
	}
	return nil
}

// Vet refuses a job whose dead letters would go elsewhere.
func (c Confinement) Vet(job *engine.Job) error {
	if path := job.DeadLetterPath(); path != "" {
		return c.check(path)
	}
	return nil
}

// Plugins confines LocalFile, and refuses what would reach the local disk past it: a SQLite database can attach any
// file, and an Iceberg table can name any.
func (c Confinement) Plugins(plugins []connector.Plugin) []connector.Plugin {
	usual := storage.Kind(file.Local())
	within := storage.OnDisk(usual.Name(), confinedFS{c, vfs.Local()})
	locate := func(options *option.Set, path string) (storage.Location, error) {
		location, err := within(options, path)
		if err == nil {
			err = c.check(filepath.Clean(location.Path))
		}
		return location, err
	}
	local := file.Storage(storage.New(usual.Name(), usual.Place(), locate))
	confined := slices.Clone(plugins)
	for i, plugin := range plugins {
		switch p := plugin.(type) {
		case connector.SourcePlugin:
			if p.Name == usual.Name() {
				p = local.Source()
			}
			p.New = vetted(p.Name, p.New, func(config connector.SourceConfig) []*option.Set {
				return []*option.Set{config.Options}
			})
			confined[i] = p
		case connector.SinkPlugin:
			if p.Name == usual.Name() {
				p = local.Sink()
			}
			p.New = vetted(p.Name, p.New, func(config connector.SinkConfig) []*option.Set {
				sets := []*option.Set{config.Options}
				for _, target := range config.Targets {
					sets = append(sets, target.Options)
				}
				return sets
			})
			confined[i] = p
		}
	}
	return confined
}

var databaseURL = option.String("url", "").Aliases("base-url")

func isSQLite(options *option.Set) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(databaseURL.Get(options))), "jdbc:sqlite")
}

func vetted[Config, Made any](
	name string, build func(context.Context, Config) (Made, error), options func(Config) []*option.Set,
) func(context.Context, Config) (Made, error) {
	return func(ctx context.Context, config Config) (none Made, _ error) {
		if name == "Iceberg" {
			return none, connector.Permanent(errors.New("--allow-path cannot confine an Iceberg table"))
		}
		if name == "Jdbc" && slices.ContainsFunc(options(config), isSQLite) {
			return none, connector.Permanent(errors.New("--allow-path cannot confine a SQLite database"))
		}
		return build(ctx, config)
	}
}

// confinedFS checks each name as it is used, since a link below a permitted directory may lead out of it.
type confinedFS struct {
	allowed Confinement
	disk    vfs.FS
}

func within[T any](f confinedFS, name string, use func(string) (T, error)) (none T, _ error) {
	if err := f.allowed.check(name); err != nil {
		return none, err
	}
	return use(name)
}

func (f confinedFS) do(use func() error, names ...string) error {
	if err := f.allowed.check(names...); err != nil {
		return err
	}
	return use()
}

func (f confinedFS) Create(name string) (vfs.File, error)   { return within(f, name, f.disk.Create) }
func (f confinedFS) Open(name string) (vfs.Reader, error)   { return within(f, name, f.disk.Open) }
func (f confinedFS) Stat(name string) (fs.FileInfo, error)  { return within(f, name, f.disk.Stat) }
func (f confinedFS) List(dir string) ([]fs.FileInfo, error) { return within(f, dir, f.disk.List) }
func (f confinedFS) Lock(name string) (io.Closer, error)    { return within(f, name, f.disk.Lock) }

// SyncDir tells nothing and changes nothing, and the parent of a permitted directory may need it.
func (f confinedFS) SyncDir(dir string) error { return f.disk.SyncDir(dir) }

func (f confinedFS) MkdirAll(dir string) error {
	return f.do(func() error { return f.disk.MkdirAll(dir) }, dir)
}

func (f confinedFS) Remove(name string) error {
	return f.do(func() error { return f.disk.Remove(name) }, name)
}

func (f confinedFS) Rename(from, to string) error {
	return f.do(func() error { return f.disk.Rename(from, to) }, from, to)
}

func (f confinedFS) Publish(staged, final string) error {
	return f.do(func() error { return f.disk.Publish(staged, final) }, staged, final)
}
