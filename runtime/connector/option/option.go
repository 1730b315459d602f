// Package option declares and reads the options of a job file's blocks.
//
// One declaration serves to read an option, to refuse unknown ones, to tell whether an edited job may resume, and to
// write the reference:
//
//	var (
//		path  = option.String("path", "The directory to read.").Required().Path()
//		batch = option.Int("batch_size", "Rows per request.").Default(1000).Check(option.AtLeast(1)).Tuning()
//		specs = []option.Spec{path, batch, option.Ignored("driver")}
//	)
//
//	directory, size := path.Get(set), batch.Get(set)
//	if err := set.Err(); err != nil { ... }
package option

import (
	"cmp"
	"errors"
	"fmt"
)

// Role says what an option means for a run.
type Role uint8

// The roles.
const (
	// RoleResult changes the result, so a run cannot resume across a change.
	RoleResult Role = iota
	// RoleTuning may change between the attempts of a run.
	RoleTuning
	// RoleSecret may change too, and is never shown or stored.
	RoleSecret
	// RoleTableList lists tables. Entries may be added or removed, but a kept one may not change.
	RoleTableList
	// RoleUnsupported would change the result and is not implemented. Setting it is an error.
	RoleUnsupported
	// RoleIgnored is accepted and has no effect.
	RoleIgnored
)

// Spec is what a plugin lists: an [Option], or the result of [Unsupported] or [Ignored].
type Spec interface{ Info() Info }

// Info describes an option.
type Info struct {
	Name string
	// Type and Default are in words, for the reference. Default is empty if there is none.
	Type, Default string
	// Help says what the option does, or why it is not supported.
	Help string
	// Aliases are other names, tried in order after Name.
	Aliases []string
	// Choices lists the values of an enum, or those at which an option is ignored.
	Choices []string
	// Nested declares the options within an object, or within each object of a list. Without any, keys are free.
	Nested   []Spec
	Role     Role
	Required bool
	// Path is set when the value is a path, or a part of one.
	Path bool
	// Template is set when the plugin itself reads ${name} in the value.
	Template bool
	// TemplateIf, if set, limits Template to the blocks for which it holds.
	TemplateIf func(block *Set) bool
}

// Info returns i, so that it can be listed as a [Spec].
func (i Info) Info() Info { return i }

// Names returns the name and then the aliases.
func (i Info) Names() []string { return append([]string{i.Name}, i.Aliases...) }

// Unsupported declares an option of SeaTunnel's that would change the result and is not implemented.
func Unsupported(name, why string) Spec { return Info{Name: name, Help: why, Role: RoleUnsupported} }

// Ignored declares an option that is harmless to leave without effect. A name that ends in * covers a prefix.
func Ignored(name string) Spec { return Info{Name: name, Role: RoleIgnored} }

// IgnoredAt declares an option that is harmless to leave without effect at some values. Any other is an error.
func IgnoredAt(name, why string, values ...string) Spec {
	return Info{Name: name, Help: why, Choices: values, Role: RoleIgnored}
}

// Option declares an option whose value is a T. Its methods return changed copies, so declarations can be shared.
type Option[T any] struct {
	info     Info
	fallback T
	convert  func(*Set, *Value) (T, error)
	check    func(T) error
}

// Custom declares an option of a type of its own. An error of convert is reported at the option's line, unless it is
// an [*Error].
func Custom[T any](name, typeName, help string, convert func(*Set, *Value) (T, error), nested ...Spec) Option[T] {
	return Option[T]{info: Info{Name: name, Type: typeName, Help: help, Nested: nested}, convert: convert}
}

// Info describes the option.
func (o Option[T]) Info() Info { return o.info }

// Name returns the option's main name.
func (o Option[T]) Name() string { return o.info.Name }

// Required makes it a mistake to read the option with [Option.Get] when it is not set.
func (o Option[T]) Required() Option[T] {
	o.info.Required = true
	return o
}

// Default sets the value of the option when it is not set.
func (o Option[T]) Default(value T) Option[T] {
	o.fallback, o.info.Default = value, fmt.Sprint(value)
	return o
}

// Aliases sets the option's other names.
func (o Option[T]) Aliases(names ...string) Option[T] {
	o.info.Aliases = names
	return o
}

// Check sets a condition on the option's value.
func (o Option[T]) Check(check func(T) error) Option[T] {
	o.check = check
	return o
}

// AtLeast is a condition for [Option.Check].
func AtLeast[T cmp.Ordered](least T) func(T) error {
	return func(value T) error {
		if value < least {
			return fmt.Errorf("must be at least %v, not %v", least, value)
		}
		return nil
	}
}

// Between is a condition for [Option.Check]. Both bounds are allowed.
func Between[T cmp.Ordered](least, most T) func(T) error {
	return func(value T) error {
		if value < least || value > most {
			return fmt.Errorf("must be from %v to %v, not %v", least, most, value)
		}
		return nil
	}
}

// Path marks a path, or a part of one. A table whose name could lead out of it is refused when placeholders are filled.
func (o Option[T]) Path() Option[T] {
	o.info.Path = true
	return o
}

// Template marks a value in which the plugin itself reads ${name}. In any other, one that is left is a mistake.
func (o Option[T]) Template() Option[T] {
	o.info.Template = true
	return o
}

// TemplateIf is [Option.Template] for the blocks in which another option is true.
func (o Option[T]) TemplateIf(flag Option[bool]) Option[T] {
	o.info.TemplateIf = flag.Get
	return o.Template()
}

// Tuning gives the option [RoleTuning].
func (o Option[T]) Tuning() Option[T] { return o.withRole(RoleTuning) }

// Secret gives the option [RoleSecret].
func (o Option[T]) Secret() Option[T] { return o.withRole(RoleSecret) }

// TableList gives the option [RoleTableList].
func (o Option[T]) TableList() Option[T] { return o.withRole(RoleTableList) }

func (o Option[T]) withRole(role Role) Option[T] {
	o.info.Role = role
	return o
}

// Get returns the option's value, or its default if it is not set or is wrong. A mistake is recorded in set.
func (o Option[T]) Get(set *Set) T {
	if o.info.Required && !o.IsSet(set) {
		set.Report(set.object.Position.Errorf("the option %s is missing", o.info.Name).
			WithFix(fmt.Sprintf("add %s = <%s> to this block", o.info.Name, o.info.Type)))
	}
	value, _ := o.Lookup(set)
	return value
}

// Lookup returns the option's value and true, or its default and false if it is not set or is wrong. A wrong value is
// recorded in set. A missing one is not, even if the option is required.
func (o Option[T]) Lookup(set *Set) (T, bool) {
	written := o.find(set)
	if written == nil {
		return o.fallback, false
	}
	value, err := o.convert(set, written)
	if err == nil && o.check != nil {
		err = o.check(value)
	}
	var placed *Error
	switch {
	case err == nil:
		return value, true
	case o.info.Role == RoleSecret:
		o.Errorf(set, "is not a valid %s", o.info.Type)
	case errors.As(err, &placed):
		set.Report(placed)
	default:
		o.Errorf(set, "%w", err)
	}
	return o.fallback, false
}

// IsSet reports whether the option is set, under any of its names.
func (o Option[T]) IsSet(set *Set) bool { return o.find(set) != nil }

// Errorf is [Set.Errorf] for this option, under whichever name it is set.
func (o Option[T]) Errorf(set *Set, format string, args ...any) *Error {
	for _, name := range o.info.Names() {
		if set.Has(name) {
			return set.Errorf(name, format, args...)
		}
	}
	return set.Errorf(o.info.Name, format, args...)
}

func (o Option[T]) find(set *Set) *Value { return set.object.Find(o.info.Names()...) }
