package storage

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// mostLinks ends a loop of symbolic links.
const mostLinks = 255

const diskSystem = "file://"

func onDisk(name string) (system, canonical string) { return diskSystem, Resolve(name) }

// IsOnDisk reports whether the location is on the local disk, where the functions of package os reach it too.
func (l Location) IsOnDisk() bool { return l.Place().System == diskSystem }

// Resolve returns the absolute name on the local disk that a name leads to, or will lead to once it is made.
func Resolve(name string) string {
	if !filepath.IsAbs(name) {
		// Joining would clean the name, and so skip a link that the kernel follows before it goes up.
		dir, _ := os.Getwd()
		name = dir + "/" + name
	}
	resolved := "/"
	for links := 0; name != ""; {
		var step string
		step, name, _ = strings.Cut(name, "/")
		next := filepath.Join(resolved, step)
		target, err := os.Readlink(next)
		if err != nil || links == mostLinks {
			resolved = folded(next)
			continue
		}
		if links, name = links+1, target+"/"+name; filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved
}

// folded puts the last step of a name in lower case, if the file system takes that for the same.
func folded(name string) string {
	dir, base := filepath.Split(name)
	lower := dir + strings.ToLower(norm.NFC.String(base))
	if lower == name {
		return name
	}
	a, errA := os.Lstat(name)
	b, errB := os.Lstat(lower)
	if errA == nil && errB == nil && os.SameFile(a, b) {
		return lower
	}
	return name
}
