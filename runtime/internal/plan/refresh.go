package plan

import (
	"slices"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
)

// erased returns the first place that a sink erases.
func (s *Sink) erased() (connector.Output, bool) {
	i := slices.IndexFunc(s.Info.Writes, func(o connector.Output) bool { return o.Erases })
	if i < 0 {
		return connector.Output{}, false
	}
	return s.Info.Writes[i], true
}

// Refreshes reports whether the rows of a pipeline take the place of a target's old ones when its input ends.
func (j *Job) Refreshes(p *Pipeline) bool {
	return !j.Env.Streaming && slices.ContainsFunc(p.Sinks, func(s *Sink) bool {
		_, erases := s.erased()
		return erases
	})
}

// checkRefreshes finds a sink that would be refreshed from a source without input. That is far more often a delivery
// that is late than a table that has become empty.
func checkRefreshes(env Env, vertices []*vertex) error {
	for _, v := range vertices {
		if env.Streaming || v.sink == nil {
			continue
		}
		target, erases := v.sink.erased()
		if !erases {
			continue
		}
		if source := v.sourceWithoutInput(); source != nil {
			return source.refuseRefresh(v, target)
		}
	}
	return nil
}

func (v *vertex) sourceWithoutInput() *vertex {
	if v.source != nil && v.source.Info.NoInput != nil {
		return v
	}
	for _, input := range v.inputs {
		if found := input.sourceWithoutInput(); found != nil {
			return found
		}
	}
	return nil
}

func (v *vertex) refuseRefresh(sink *vertex, target connector.Output) *option.Error {
	return v.position().Errorf("%s would erase %s, but %s has no input to put there: %w",
		sink.name(), target.Name, v.name(), v.source.Info.NoInput)
}
