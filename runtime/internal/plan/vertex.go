package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
	"github.com/culvert/culvert/runtime/internal/transform"
	"github.com/culvert/culvert/runtime/row"
)

type section string

const (
	sourceSection    section = "Source"
	transformSection section = "Transform"
	sinkSection      section = "Sink"
)

func (s section) noun() string { return strings.ToLower(string(s)) }

// offer is a plugin of any section. The field of its section is set.
type offer struct {
	section   section
	name      string
	specs     []option.Spec
	source    connector.SourcePlugin
	transform transform.Plugin
	sink      connector.SinkPlugin
}

// SourceNames lists the sources among some plugins.
func SourceNames(plugins []connector.Plugin) (names []string) {
	for _, o := range offersOf(Settings{Plugins: plugins}) {
		if o.section == sourceSection {
			names = append(names, o.name)
		}
	}
	return names
}

func offersOf(settings Settings) []offer {
	var offers []offer
	for _, plugin := range settings.Plugins {
		switch p := plugin.(type) {
		case connector.SourcePlugin:
			offers = append(offers, offer{section: sourceSection, name: p.Name, specs: p.Options, source: p})
		case *connector.SourcePlugin:
			offers = append(offers, offer{section: sourceSection, name: p.Name, specs: p.Options, source: *p})
		case connector.SinkPlugin:
			offers = append(offers, offer{section: sinkSection, name: p.Name, specs: p.Options, sink: p})
		case *connector.SinkPlugin:
			offers = append(offers, offer{section: sinkSection, name: p.Name, specs: p.Options, sink: *p})
		}
	}
	for _, p := range settings.Transforms {
		offers = append(offers, offer{section: transformSection, name: p.Name, specs: p.Options, transform: p})
	}
	return offers
}

// vertex is a block on its way to being planned.
type vertex struct {
	section section
	index   int
	block   jobfile.Block
	options *option.Set
	// offer is nil if no plugin has the block's name.
	offer *offer
	specs []option.Spec

	inputs, consumers []*vertex
	// miswired is set when the inputs are not all known.
	miswired bool
	warnings []*option.Error
	outages  []error

	// tables is what the vertex puts out. It stays nil if planning it fails.
	tables []*row.Table
	// failed names the tables upstream that could not be described.
	failed      []row.TableID
	parallelism int
	// feeders are the sources and keyed transforms whose tasks put the vertex's rows out. paths counts the ways there
	// from the sources.
	feeders []*vertex
	paths   int
	// upserter is an Aggregate whose updates reach the vertex without the rows that they replace.
	upserter *vertex

	source    *Source
	transform *Transform
	sink      *Sink
}

// verticesOf lists the sources, then the transforms, then the sinks.
func verticesOf(file *jobfile.File, offers []offer) []*vertex {
	var vertices []*vertex
	add := func(in section, blocks []jobfile.Block) {
		for i, block := range blocks {
			v := &vertex{
				section: in, index: i, block: block, options: option.NewSet(block.Options), specs: CommonOptions(),
			}
			found := slices.IndexFunc(offers, func(o offer) bool {
				return o.section == in && strings.EqualFold(o.name, block.Plugin)
			})
			if found >= 0 {
				v.offer = &offers[found]
				v.specs = append(v.specs, v.offer.specs...)
			}
			vertices = append(vertices, v)
		}
	}
	add(sourceSection, file.Sources)
	add(transformSection, file.Transforms)
	add(sinkSection, file.Sinks)
	return vertices
}

func (v *vertex) name() string { return fmt.Sprintf("%s[%d]-%s", v.section, v.index, v.block.Plugin) }
func (v *vertex) key() string  { return fmt.Sprintf("%s-%d", v.section.noun(), v.index) }

func (v *vertex) position() option.Position { return v.block.Options.Position }

// seaTunnelPlugins are names that must not be taken for a misspelling of another.
var seaTunnelPlugins = strings.Fields(`
	activemq amazondynamodb amazonsqs cassandra clickhouse clickhousefile cosfile databend datahub dingtalk doris druid
	dynamiccompile easysearch elasticsearch emailsink embedding feishu ftpfile github gitlab googlefirestore
	googlesheets graphql hbase hdfsfile hive http hudi iceberg influxdb iotdb jdbc jira kafka klaviyo kudu lemlist llm
	maxcompute metadata milvus mongodb myhours neo4j notion obsfile onesignal openmldb ossfile ossjindofile paimon
	persistiq prometheus pulsar qdrant rabbitmq redis rocketmq s3file s3redshift selectdbcloud sentry sftpfile slack
	sls socket starrocks tablestore tdengine typesense web3j wechat`)

// refuse records that no plugin has the block's name.
func (v *vertex) refuse(offers []offer) {
	name, noun := v.block.Plugin, v.section.noun()
	var known []string
	var elsewhere section
	for _, o := range offers {
		if o.section == v.section {
			known = append(known, o.name)
		} else if strings.EqualFold(o.name, name) {
			elsewhere = o.section
		}
	}
	slices.Sort(known)
	available := fmt.Sprintf("the %ss are %s", noun, strings.Join(known, ", "))
	switch lower := strings.ToLower(name); {
	case elsewhere != "":
		v.options.Errorf("", "%s is available as a %s, not as a %s", name, elsewhere.noun(), noun).WithFix(available)
	case strings.HasSuffix(lower, "-cdc"):
		v.options.Errorf("", "%s is not supported: there are no change data capture sources", name).WithFix(available)
	case slices.Contains(seaTunnelPlugins, lower):
		v.options.Errorf("", "SeaTunnel's %s %s is not supported", name, noun).WithFix(available)
	case didYouMean(name, known) != "":
		v.options.Errorf("", "unknown %s %.80s", noun, name).WithFix(didYouMean(name, known))
	default:
		v.options.Errorf("", "unknown %s %.80s", noun, name).WithFix(available)
	}
}
