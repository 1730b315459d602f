package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// withoutChecks takes the generator's checks out, so that a spec which it refuses can reach TLC and the engine.
var withoutChecks = edit{File: "gen/internal/check/check.go", Old: "return problems.Err()", New: "return nil"}

// testFailure tells a test that failed from a build that did.
var testFailure = regexp.MustCompile(`(?m)^\s*--- FAIL|^panic: |^fatal error: `)

var propertiesSection = regexp.MustCompile(`(?m)^PROPERT(?:Y|IES)\b.*\n(?: .*\n)*`)

// longestTimeout ends a test whose usual time is not known.
const longestTimeout = 3 * time.Minute

var packageTime = regexp.MustCompile(`(?m)^ok\s+\S+\s+([\d.]+s)`)

// timeoutAfter returns the limit for a test that a mutant may stall, given its output without one. The margin is wide,
// since a test that is merely slow must not pass for one that has caught the mutant.
func timeoutAfter(output string) time.Duration {
	var usual time.Duration
	for _, match := range packageTime.FindAllStringSubmatch(output, -1) {
		took, _ := time.ParseDuration(match[1])
		usual = max(usual, took)
	}
	if usual == 0 {
		return longestTimeout
	}
	return min(4*usual+20*time.Second, longestTimeout)
}

type judge struct {
	*scratch
	noTLC, tested bool
	// passing holds the timeout of each test that was seen to pass without a mutant.
	passing map[string]time.Duration
}

func (j *judge) findTLC(ctx context.Context, noDownload bool) error {
	output, ok := j.goCommand(ctx, "run", "./gen/cmd/fsmcheck", "jar", fmt.Sprint("-no-download=", noDownload))
	if j.noTLC = !ok; j.noTLC && !noDownload {
		return errors.New(output)
	}
	if j.noTLC {
		fmt.Printf("TLC is NOT RUN on any mutant:\n%s\n", output)
	}
	return nil
}

// try plants the mutant, and lists what caught it.
func (j *judge) try(ctx context.Context, m mutant) ([]string, error) {
	if err := j.restore(); err != nil {
		return nil, err
	}
	for _, test := range m.Go {
		if err := j.passesUnchanged(ctx, test); err != nil {
			return nil, err
		}
	}
	if err := j.edit(m.Edits...); err != nil {
		return nil, err
	}
	caught, err := j.generate(ctx, m)
	if err != nil {
		return nil, err
	}
	if m.Compiler != nil {
		output, ok := j.goCommand(ctx, append([]string{"build"}, strings.Fields(m.Compiler.Package)...)...)
		if err := failsAs("the compiler", m.Compiler.Expect, output, ok); err != nil {
			return nil, err
		}
		caught = append(caught, "compiler")
	}
	for _, test := range m.TLC {
		if j.noTLC {
			caught = append(caught, "TLC NOT RUN on "+test.Model)
			continue
		}
		if err := j.violates(ctx, test); err != nil {
			return nil, err
		}
		caught = append(caught, "TLC "+test.Expect)
	}
	for _, test := range m.Go {
		output, ok := j.goCommand(ctx, test.arguments(cmp.Or(j.passing[test.String()], longestTimeout))...)
		if !ok && !testFailure.MatchString(output) {
			return nil, fmt.Errorf("go test failed, but no test did:\n%s", tail(output))
		}
		if err := failsAs("go test "+test.Package, test.Expect, output, ok); err != nil {
			return nil, err
		}
		failure := regexp.MustCompile(test.Expect).FindString(output)
		caught = append(caught, "Go "+strings.Join(strings.Fields(failure), " "))
	}
	return caught, nil
}

func (j *judge) generate(ctx context.Context, m mutant) (caught []string, err error) {
	if !slices.ContainsFunc(m.Edits, func(e edit) bool {
		return strings.HasPrefix(e.File, "spec/") || strings.HasPrefix(e.File, "gen/")
	}) && m.Generator == "" {
		return nil, nil
	}
	if m.Generator != "" {
		output, ok := j.goCommand(ctx, "generate", "./spec")
		if err := failsAs("the generator", m.Generator, output, ok); err != nil {
			return nil, err
		}
		caught = append(caught, "generator")
	}
	if m.Generator != "" || m.unchecked {
		if err := j.edit(withoutChecks); err != nil {
			return nil, err
		}
	}
	if output, ok := j.goCommand(ctx, "generate", "./spec"); !ok {
		return nil, fmt.Errorf("the generator was not meant to fail:\n%s", tail(output))
	}
	return caught, nil
}

func (j *judge) violates(ctx context.Context, test modelTest) error {
	config, err := os.ReadFile(filepath.Join(j.dir, "tla", test.Model+".cfg"))
	if err != nil {
		return err
	}
	if !test.AllProperties {
		config = narrowed(config, test.Expect)
	}
	expecting := fmt.Appendf(nil, "\\* expect: %s\n%s", test.Expect, config)
	if err := os.WriteFile(filepath.Join(j.dir, "tla", test.Model+"-mutant.cfg"), expecting, 0o644); err != nil {
		return err
	}
	output, ok := j.goCommand(ctx, "run", "./gen/cmd/fsmcheck", "models", "-no-download", test.Model+"-mutant")
	if !ok {
		return fmt.Errorf("TLC did not find %s violated:\n%s", test.Expect, output)
	}
	return nil
}

// narrowed keeps every invariant of a configuration, but no property other than the one expected. TLC then builds no
// graph for liveness that it does not need, and need not run again to tell which property failed.
func narrowed(config []byte, expected string) []byte {
	return propertiesSection.ReplaceAllFunc(config, func(section []byte) []byte {
		if slices.Contains(strings.Fields(string(section)), expected) {
			return fmt.Appendf(nil, "PROPERTY %s\n", expected)
		}
		return nil
	})
}

func (j *judge) passesUnchanged(ctx context.Context, test goTest) error {
	// `make test` sets neither flag. The tests for ignored events are short, and so always run here: any failure of
	// theirs counts, even one that comes of the scratch copy.
	if j.passing[test.String()] != 0 || j.tested && !test.Short && test.Tags == "" {
		return nil
	}
	output, ok := j.goCommand(ctx, test.arguments(longestTimeout)...)
	if !ok {
		return fmt.Errorf("%s fails even without the mutant:\n%s", test, tail(output))
	}
	j.passing[test.String()] = timeoutAfter(output)
	return nil
}

func (t goTest) String() string { return "go " + strings.Join(t.arguments(longestTimeout), " ") }

func (t goTest) arguments(timeout time.Duration) []string {
	return append([]string{
		"test", "-count=1", "-vet=off", "-failfast", "-timeout=" + timeout.String(),
		fmt.Sprint("-short=", t.Short), "-tags=" + t.Tags, "-run=" + t.Run,
	}, strings.Fields(t.Package)...)
}

// failsAs accepts only the failure that is expected.
func failsAs(who, pattern, output string, succeeded bool) error {
	if succeeded {
		return fmt.Errorf("it got past %s", who)
	}
	matched, err := regexp.MatchString(pattern, output)
	if err == nil && !matched {
		return fmt.Errorf("%s failed, but not with %q:\n%s", who, pattern, tail(output))
	}
	return err
}

func tail(output string) string {
	const most = 60
	lines := strings.Split(output, "\n")
	return strings.Join(lines[max(0, len(lines)-most):], "\n")
}
