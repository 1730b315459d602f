package kafka

import (
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connectors/kafka/internal/cluster"
)

// system stands for every cluster, so that planning contacts none unless a job reads and writes topics of one name.
// Then the clusters are told apart by their ids.
const system = "kafka"

func topicPlace(config *cluster.Config, topic string) connector.Place {
	return connector.Place{System: system, Path: []string{topic}, Name: "topic " + topic + " at " + config.Address()}
}

func (s *source) inputs() (inputs []connector.Input) {
	for _, sub := range s.subscriptions {
		for _, name := range sub.names {
			inputs = append(inputs, connector.Input{Place: topicPlace(s.cluster, name), Spared: s.isElsewhere})
		}
		if sub.pattern == nil {
			continue
		}
		name := fmt.Sprintf("the topics that match %s at %s", sub.pattern, s.cluster.Address())
		inputs = append(inputs, connector.Input{
			Place: connector.Place{System: system, Name: name},
			Spared: func(output connector.Output) bool {
				return !slices.ContainsFunc(output.Example.Path, sub.pattern.MatchString) || s.isElsewhere(output)
			},
		})
	}
	return inputs
}

// isElsewhere reports whether an output is on another cluster. One that does not answer passes for another, since the
// sink asks again before it writes.
func (s *source) isElsewhere(output connector.Output) bool {
	if output.Example.System == s.cluster.Address() {
		return false
	}
	id := s.cluster.Identify()
	return id == "" || output.Identify == nil || output.Identify() != id
}

// output describes a topic. One whose name depends on the rows is spelt with its placeholders, and is checked again
// for each name that it takes.
func (s *sink) output(topic string) connector.Output {
	example := connector.Place{System: s.cluster.Address(), Path: []string{placeholder.ReplaceAllString(topic, "0")}}
	return connector.Output{Place: topicPlace(s.cluster, topic), Example: example, Identify: s.cluster.Identify}
}

func (s *sink) outputs() (outputs []connector.Output) {
	seen := map[string]bool{}
	for _, r := range s.routes {
		if topic := strings.Join(r.topic, "${...}"); !seen[topic] {
			outputs, seen[topic] = append(outputs, s.output(topic)), true
		}
	}
	return outputs
}

// checkFeedback refuses a topic that the job reads, whose messages would go round for ever.
func (s *sink) checkFeedback(reads []connector.Input, topic string) error {
	output := s.output(topic)
	for _, input := range reads {
		if input.Overlaps(output.Place) && (input.Spared == nil || !input.Spared(output)) {
			return connector.Permanent(fmt.Errorf("the job would write to %s, and it reads %s; "+
				"give the sink a topic that no source of the job reads", output.Name, input.Name))
		}
	}
	return nil
}
