// Package binary builds the culvert command for the checks that run it.
package binary

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Root returns the top directory of the repository.
func Root() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
}

// Build puts the command into dir and returns its path. Call it from within a test, not before TestMain's m.Run:
// only then does go test notice that the result depends on the command's sources.
func Build(dir string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	// go test reuses a result until a file or directory that the test itself has read changes.
	list := func(_ string, _ fs.DirEntry, err error) error { return err }
	_, err = os.Stat(filepath.Join(root, "go.mod"))
	err = errors.Join(err,
		filepath.WalkDir(filepath.Join(root, "runtime"), list), filepath.WalkDir(filepath.Join(root, "fsm"), list))
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, "culvert")
	// Unlike go build, go run keeps what it links in the build cache, so all packages share one link. Here it runs cp.
	build := exec.Command("go", "run", "-exec", "cp", "./runtime/cmd/culvert", program)
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build culvert: %w\n%s", err, output)
	}
	return program, nil
}
