package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/printable"
)

const (
	maskText = jobfile.Mask
	// shortestSecret keeps a password such as "1" from garbling every message, and so giving itself away.
	shortestSecret = 4
)

// secrets masks a job's credentials in whatever leaves the engine, since a driver's error may quote them.
type secrets struct{ replacer *strings.Replacer }

// newSecrets takes the longest value first, in case one contains another.
func newSecrets(values []string) secrets {
	values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return len(value) < shortestSecret })
	if len(values) == 0 {
		return secrets{}
	}
	var pairs []string
	for _, value := range values {
		quoted := strconv.Quote(value)
		pairs = append(pairs, value, maskText, printable.Line(value), maskText, quoted[1:len(quoted)-1], maskText)
	}
	return secrets{strings.NewReplacer(pairs...)}
}

func (s secrets) mask(text string) string {
	if s.replacer == nil {
		return text
	}
	return s.replacer.Replace(text)
}

// value masks a part of the job file. Masking its JSON would miss a secret that holds a quote or a backslash.
func (s secrets) value(written *option.Value) *option.Value {
	masked := &option.Value{Kind: written.Kind, Text: s.mask(written.Text)}
	for _, item := range written.Items {
		masked.Items = append(masked.Items, s.value(item))
	}
	for _, field := range written.Fields {
		masked.Fields = append(masked.Fields, option.Field{Key: s.mask(field.Key), Value: s.value(field.Value)})
	}
	return masked
}

// error also escapes the names in err, while its parts still show which line ends are ours.
func (s secrets) error(err error) error {
	if err == nil {
		return nil
	}
	if text := s.mask(printable.Error(err)); text != err.Error() {
		return printable.Verbatim(text, err)
	}
	return err
}

func (s secrets) logger(log *slog.Logger) *slog.Logger {
	if s.replacer == nil {
		return log
	}
	return slog.New(maskingHandler{log.Handler(), s})
}

type maskingHandler struct {
	slog.Handler
	secrets secrets
}

func (h maskingHandler) Handle(ctx context.Context, record slog.Record) error {
	masked := slog.NewRecord(record.Time, record.Level, h.secrets.mask(record.Message), record.PC)
	record.Attrs(func(attr slog.Attr) bool {
		masked.AddAttrs(h.mask(attr))
		return true
	})
	return h.Handler.Handle(ctx, masked)
}

func (h maskingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	masked := make([]slog.Attr, len(attrs))
	for i, attr := range attrs {
		masked[i] = h.mask(attr)
	}
	return maskingHandler{h.Handler.WithAttrs(masked), h.secrets}
}

func (h maskingHandler) WithGroup(name string) slog.Handler {
	return maskingHandler{h.Handler.WithGroup(name), h.secrets}
}

func (h maskingHandler) mask(attr slog.Attr) slog.Attr {
	text := fmt.Sprint(attr.Value.Resolve().Any())
	if masked := h.secrets.mask(text); masked != text {
		return slog.String(attr.Key, masked)
	}
	return attr
}
