// Command mutants plants known faults in a scratch copy of the project, and demands that each is caught by name.
//
//	go run ./checks/mutants [flags] [NAME...]
//
// Run it from the top of the project. The name "ignored" stands for the sample of events turned into ignored ones.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	faultsDir   = "checks/mutants/faults"
	ignoredName = "ignored"
)

type options struct {
	noDownload  bool
	sample      int
	seed        uint64
	part, parts uint
	tested      bool
	names       []string
}

func main() {
	var o options
	flag.BoolVar(&o.noDownload, "no-download", false, "never download TLC; without it, say which checks did not run")
	flag.IntVar(&o.sample, "sample", 2, "how many handled events of each lifecycle to turn into ignored ones")
	flag.Uint64Var(&o.seed, "seed", 1, "chooses that sample")
	flag.UintVar(&o.parts, "parts", 1, "how many parts to divide that sample into")
	flag.UintVar(&o.part, "part", 0, "the part to try, modulo their number")
	flag.BoolVar(&o.tested, "tested", false, "do not repeat, unchanged, the tests that make test has just passed")
	flag.Parse()
	o.names = flag.Args()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	mutants, err := choose(o)
	if err != nil {
		return err
	}
	copied, err := newScratch(".")
	if err != nil {
		return err
	}
	defer os.RemoveAll(copied.home)
	j := &judge{scratch: copied, tested: o.tested, passing: map[string]time.Duration{}}
	if slices.ContainsFunc(mutants, func(m mutant) bool { return len(m.TLC) > 0 }) {
		if err := j.findTLC(ctx, o.noDownload); err != nil {
			return err
		}
	}
	return j.tryEach(ctx, mutants)
}

func (j *judge) tryEach(ctx context.Context, mutants []mutant) error {
	var failed []string
	skipped := 0
	for _, m := range mutants {
		if j.noTLC && m.onlyTLCCatches() {
			skipped++
			fmt.Printf("skip  %s: only TLC catches it, and TLC is NOT RUN\n", m.name)
			continue
		}
		began := time.Now()
		caught, err := j.try(ctx, m)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			failed = append(failed, m.name)
			fmt.Printf("FAIL  %s: %v\n", m.name, err)
			continue
		}
		fmt.Printf("ok    %s (%.0f s): %s\n", m.name, time.Since(began).Seconds(), strings.Join(caught, "; "))
	}
	fmt.Printf("mutants: %d passed, %d failed, %d skipped\n", len(mutants)-len(failed)-skipped, len(failed), skipped)
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d mutants were not caught as they should be: %s",
			len(failed), len(mutants), strings.Join(failed, ", "))
	}
	return nil
}

func choose(o options) ([]mutant, error) {
	mutants, err := readMutants(faultsDir)
	if err != nil {
		return nil, err
	}
	sample, err := ignoredEvents("spec", o.sample, o.seed)
	if err != nil {
		return nil, err
	}
	mutants = append(mutants, partOf(sample, o.part, max(o.parts, 1))...)
	if len(o.names) == 0 {
		return mutants, nil
	}
	var chosen []mutant
	for _, name := range o.names {
		before := len(chosen)
		for _, m := range mutants {
			if m.name == name || strings.HasPrefix(m.name, name+"/") {
				chosen = append(chosen, m)
			}
		}
		if len(chosen) == before {
			return nil, errors.New("there is no mutant " + name)
		}
	}
	return chosen, nil
}
