package lake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/oauth2"

	"github.com/culvert/culvert/runtime/connector"
	"github.com/culvert/culvert/runtime/vfs/s3"
)

// restClient speaks the two calls of the REST catalog that a reader needs.
type restClient struct {
	ctx  context.Context
	http *http.Client
	// properties are the job's, between the server's defaults and its overrides.
	properties map[string]string
	tokens     oauth2.TokenSource
	// account signs requests. It was loaded with accountOptions, which the server's settings may change.
	account        *aws.Config
	accountOptions s3.Options
}

func (s *Session) connectREST() (*restClient, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	c := &restClient{ctx: s.ctx, http: &http.Client{Transport: transport, Timeout: patience}, properties: s.properties}
	s.opened = append(s.opened, c)
	c.tokens = c.tokenSource()
	path := "config"
	if warehouse := s.properties["warehouse"]; warehouse != "" {
		path += "?warehouse=" + url.QueryEscape(warehouse)
	}
	config, err := get[struct{ Defaults, Overrides map[string]string }](c, path)
	c.properties = merged(config.Defaults, s.properties, config.Overrides)
	return c, err
}

func (c *restClient) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

func merged(layers ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

func (c *restClient) address(path string) string {
	return strings.TrimRight(c.properties["uri"], "/") + "/v1/" + path
}

type loadedTable struct {
	Metadata    json.RawMessage
	Config      map[string]string
	Credentials []struct {
		Prefix string
		Config map[string]string
	} `json:"storage-credentials"`
}

func (s *Session) loadFromREST(id []string) (_ *Table, err error) {
	if s.rest == nil {
		client, err := s.connectREST()
		if err != nil {
			return nil, fmt.Errorf("connect to the catalog: %w", err)
		}
		s.rest = client
	}
	given, escaped := s.rest.properties, make([]string, len(id))
	for i, part := range id {
		escaped[i] = url.PathEscape(part)
	}
	namespace := strings.Join(escaped[:len(id)-1], cmp.Or(given["namespace-separator"], "%1F"))
	path := strings.Trim(given["prefix"], "/") + "/namespaces/" + namespace + "/tables/" + escaped[len(id)-1]
	loaded, err := get[loadedTable](s.rest, strings.TrimPrefix(path, "/"))
	if err != nil {
		return nil, err
	}
	t, err := parseTable(loaded.Metadata)
	if err != nil {
		return nil, connector.Permanent(fmt.Errorf("read the metadata from the catalog: %w", err))
	}
	vended, longest := loaded.Config, -1
	for _, credential := range loaded.Credentials {
		if len(credential.Prefix) > longest && strings.HasPrefix(t.Location+"/", credential.Prefix) {
			vended, longest = merged(loaded.Config, credential.Config), len(credential.Prefix)
		}
	}
	t.Vended = vended["s3.access-key-id"] != ""
	properties := merged(given, vended)
	if s.needsRemoteSigning(t.Location, properties) {
		return nil, connector.Permanent(errors.New("the catalog wants to sign each request to S3 (" + remoteSigning +
			"), which is not supported; have it hand out keys, or set s3.access-key-id and s3.secret-access-key, " +
			"or set " + remoteSigning + " = false to use the keys of the environment"))
	}
	t.Files, err = s.storage(t.Location, path, properties)
	return t, err
}

const remoteSigning = "s3.remote-signing-enabled"

// needsRemoteSigning reports whether the catalog's signer is the only way to the files that the job has named.
func (s *Session) needsRemoteSigning(location string, properties map[string]string) bool {
	scheme, _, _ := splitLocation(location)
	// PyIceberg's catalogs ask for it by naming a signer.
	asked := strings.EqualFold(properties[remoteSigning], "true") ||
		properties[remoteSigning] == "" && properties["s3.signer"] != ""
	return asked && strings.HasPrefix(scheme, "s3") && s3OptionsOf(properties).AccessKey == "" &&
		!strings.EqualFold(s.properties[remoteSigning], "false")
}

func get[T any](c *restClient, path string) (result T, err error) {
	request, err := http.NewRequestWithContext(c.ctx, http.MethodGet, c.address(path), nil)
	if err != nil {
		return result, connector.Permanent(errors.New("uri is not a URL"))
	}
	if err := c.authorize(request); err != nil {
		return result, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	body, err := readWhole(response.Body)
	if err != nil {
		return result, fmt.Errorf("read the catalog's answer: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		var refusal struct{ Error struct{ Message string } }
		// A proxy's page has no message.
		_ = json.Unmarshal(body, &refusal)
		return result, classify(response,
			fmt.Errorf("the catalog answered %s: %s", response.Status, refusal.Error.Message))
	}
	if err := json.Unmarshal(body, &result); err != nil {
		return result, connector.Permanent(fmt.Errorf("the answer is not that of a REST catalog: %w", err))
	}
	return result, nil
}

func classify(response *http.Response, err error) error {
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		return connector.Permanent(err)
	default:
		return err
	}
}
