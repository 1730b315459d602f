package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	shardKeyPrefix = "shard"

	// These stand among the options of a sharded source in a fingerprint.
	pinnedShards = "env.shards"
	pinnedTables = "the list of tables that shards share"
)

// sharded makes so many pipelines of each. The first shards of all come first, so that a pipeline's id and keys do not
// depend on the number of shards, and --fresh can settle a run that had another.
func sharded(pipelines []*Pipeline, shards int) []*Pipeline {
	all := slices.Clone(pipelines)
	for shard := 1; shard < shards; shard++ {
		for _, first := range pipelines {
			p := first.Copy()
			p.ID, p.Shard = len(all)+1, shard
			// A source keeps its key, which may name a consumer group. No sink's key starts with that of another shard.
			for _, sink := range p.Sinks {
				sink.Key, sink.Info.Notes = fmt.Sprintf("%s%d-%s", shardKeyPrefix, shard, sink.Key), nil
			}
			all = append(all, p)
		}
	}
	return all
}

// UnshardedKey returns the key that a vertex has in the first shard.
func UnshardedKey(key string) string {
	if strings.HasPrefix(key, shardKeyPrefix) {
		_, key, _ = strings.Cut(key, "-")
	}
	return key
}

// FirstShards returns one pipeline for each connected part of the job.
func (j *Job) FirstShards() []*Pipeline { return j.Pipelines[:len(j.Pipelines)/j.Env.Shards] }

// Sibling returns the id of another shard of a pipeline.
func (j *Job) Sibling(of *Pipeline, shard int) int {
	return of.ID + (shard-of.Shard)*len(j.FirstShards())
}

// Copy returns a pipeline with sources, routes and sinks of its own. It shares the connectors and the transforms.
func (p *Pipeline) Copy() *Pipeline {
	copied, sinks := *p, map[*Sink]*Sink{}
	copied.Sources, copied.Sinks = nil, nil
	for _, sink := range p.Sinks {
		sinks[sink] = new(*sink)
		copied.Sinks = append(copied.Sinks, sinks[sink])
	}
	for _, source := range p.Sources {
		own := *source
		own.Routes = Reroute(source.Routes, sinks)
		copied.Sources = append(copied.Sources, &own)
	}
	return &copied
}

// Reroute returns routes that end in other sinks.
func Reroute(routes []Route, to map[*Sink]*Sink) []Route {
	routes = slices.Clone(routes)
	for i, route := range routes {
		routes[i].Sink, routes[i].Next = to[route.Sink], Reroute(route.Next, to)
	}
	return routes
}

// checkShards refuses the sinks that shards cannot share.
func checkShards(env Env, vertices []*vertex) {
	for _, v := range vertices {
		switch {
		case env.Shards <= 1 || v.sink == nil:
		case v.sink.Info.LastCheckpointOnly:
			v.options.Errorf("", "this %s sink writes its output in one piece, so %d shards cannot share it",
				v.block.Plugin, env.Shards).WithFix("remove env.shards, or let the sink write several files")
		case !partitionedByKey.Get(v.options) && v.shardsMayReorderAKey():
			v.options.Errorf("", "with env.shards, an older row of a key could reach this %s sink after a newer one",
				v.block.Plugin).
				WithFix("remove env.shards or, if each key is in one split only, set partitioned_by_key = true here")
		}
	}
}

// pinShards makes a run resume only with the shards and the tables that it began with. Shards finish one by one, so
// there may be none left to read the splits of a table that is added later.
func (f *Fingerprint) pinShards(env Env, vertices []*vertex) {
	for i, v := range vertices {
		if env.Shards <= 1 || v.source == nil {
			continue
		}
		names := sortedKeys(f.Vertices[i].Tables)
		for _, failed := range v.source.Info.Failed {
			names = append(names, failed.ID.String())
		}
		slices.Sort(names)
		f.Vertices[i].Options[pinnedShards] = strconv.Itoa(env.Shards)
		f.Vertices[i].Options[pinnedTables] = abridge(strings.Join(names, ", "))
	}
}
