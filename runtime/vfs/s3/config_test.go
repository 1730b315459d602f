package s3_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/culvert/culvert/runtime/vfs/s3"
)

// amazon is S3, STS and both metadata services at one address.
type amazon struct {
	url string
	// life is how long the keys that it hands out last.
	life time.Duration

	mu sync.Mutex
	// calls has the action or path of each request, and the key and region that it was signed with.
	calls []string
}

func newAmazon(t *testing.T) *amazon {
	a := &amazon{life: time.Hour}
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = server.URL
	t.Setenv("AWS_ENDPOINT_URL", a.url)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", a.url)
	t.Setenv("AWS_ENDPOINT_URL_STS", a.url)
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	t.Setenv("AWS_REGION", "eu-west-1")
	return a
}

var signature = regexp.MustCompile(`Credential=(\w+)/\d+/([\w-]+)`)

func (a *amazon) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := r.URL.Path
	keys := fmt.Sprintf("<Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"+
		"<SessionToken>session</SessionToken><Expiration>%s</Expiration></Credentials>", a.expiry())
	switch action := r.FormValue("Action"); {
	case r.FormValue("RoleArn") == "denied":
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")
	case r.FormValue("RoleArn") == "outage":
		w.WriteHeader(http.StatusServiceUnavailable)
	case action != "":
		call = action
		fmt.Fprintf(w, "<%sResponse><%[1]sResult>%s</%[1]sResult></%[1]sResponse>", action, keys)
	case call == "/bucket/":
		fmt.Fprint(w, "<ListBucketResult/>")
	case strings.HasSuffix(call, "/role"):
		fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": "MACHINE", "SecretAccessKey": "s", "Expiration": %q}`,
			a.expiry())
	default:
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		fmt.Fprint(w, "role")
	}
	if signed := signature.FindStringSubmatch(r.Header.Get("Authorization")); signed != nil {
		call = strings.TrimSpace(fmt.Sprintln(call, signed[1], signed[2], r.Header.Get("X-Amz-Security-Token")))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = append(a.calls, call)
}

func (a *amazon) expiry() string { return time.Now().Add(a.life).UTC().Format(time.RFC3339) }

// list lists the bucket, and returns the calls that this took.
func (a *amazon) list(options s3.Options) (calls []string, err error) {
	fsys, _, err := s3.Connect("s3://bucket", options)
	if err == nil {
		defer fsys.Close()
		_, err = fsys.List("/")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	calls, a.calls = a.calls, nil
	return calls, err
}

func (a *amazon) requireCalls(t *testing.T, options s3.Options, want ...string) {
	t.Helper()
	calls, err := a.list(options)
	require.NoError(t, err)
	require.Equal(t, want, calls)
}

// setFile points a variable at a new file.
func setFile(t *testing.T, variable, content string) {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	t.Setenv(variable, name)
}

const baseProfile = "[profile base]\naws_access_key_id = BASE\naws_secret_access_key = s\n"

func TestAProfileAssumesAChainOfRolesAndRenewsItsKeys(t *testing.T) {
	a := newAmazon(t)
	setFile(t, "AWS_CONFIG_FILE", baseProfile+"[profile one]\nrole_arn = one\nsource_profile = base\n"+
		"[profile two]\nrole_arn = two\nsource_profile = one\n")
	t.Setenv("AWS_PROFILE", "two")
	a.requireCalls(t, s3.Options{},
		"AssumeRole BASE eu-west-1", "AssumeRole ROLE eu-west-1 session", "/bucket/ ROLE eu-west-1 session")

	t.Setenv("AWS_PROFILE", "one")
	a.life = 30 * time.Second
	a.requireCalls(t, s3.Options{},
		"AssumeRole BASE eu-west-1", "AssumeRole BASE eu-west-1", "/bucket/ ROLE eu-west-1 session")
	a.requireCalls(t, s3.Options{AccessKey: "JOB", SecretKey: "s", Region: "own"}, "/bucket/ JOB own")
	a.requireCalls(t, s3.Options{Anonymous: true}, "/bucket/")

	t.Setenv("AWS_REGION", "")
	a.life = time.Hour
	_, err := s3.LoadConfig(s3.Options{})
	require.NoError(t, err, "a role needs no region")
}

// A call that missed this endpoint would end at the proxy, which refuses it.
func TestRolesAreAssumedAtTheEndpointOfAllServices(t *testing.T) {
	a := newAmazon(t)
	require.NoError(t, os.Unsetenv("AWS_ENDPOINT_URL_STS"))
	setFile(t, "AWS_CONFIG_FILE", baseProfile+"[default]\nrole_arn = r\nsource_profile = base\n")
	a.requireCalls(t, s3.Options{}, "AssumeRole BASE eu-west-1", "/bucket/ ROLE eu-west-1 session")
	setFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", "token")
	t.Setenv("AWS_ROLE_ARN", "r")
	a.requireCalls(t, s3.Options{}, "AssumeRoleWithWebIdentity", "/bucket/ ROLE eu-west-1 session")
}

func TestFailuresToGetCredentialsAreToldApart(t *testing.T) {
	a := newAmazon(t)
	setFile(t, "AWS_CONFIG_FILE", baseProfile+"[profile denied]\nrole_arn = denied\nsource_profile = base\n"+
		"[profile outage]\nrole_arn = outage\nsource_profile = base\n"+
		"[profile garbled]\ncredential_process = echo secret=hunter2\n")
	for profile, cause := range map[string]string{
		"denied": "AccessDenied", "outage": "503", "garbled": "credential_process", "misspelt": "misspelt",
	} {
		t.Setenv("AWS_PROFILE", profile)
		_, err := a.list(s3.Options{})
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.NotErrorIs(t, err, s3.ErrNoCredentials)
		if profile == "outage" {
			assert.ErrorIs(t, err, s3.ErrUnavailable)
		} else {
			assert.NotErrorIs(t, err, s3.ErrUnavailable)
		}
	}
}

func TestNoWayLeadsToAMetadataServiceUnlessItIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		profile, signer string
		container       bool
	}{
		"an instance":           {signer: "MACHINE"},
		"a container":           {signer: "MACHINE", container: true},
		"automatic defaults":    {signer: "MACHINE", profile: "defaults_mode = auto"},
		"a role of an instance": {signer: "ROLE", profile: "role_arn = r\ncredential_source = Ec2InstanceMetadata"},
		"a role of a container": {
			signer: "ROLE", profile: "role_arn = r\ncredential_source = EcsContainer", container: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAmazon(t)
			setFile(t, "AWS_CONFIG_FILE", "[default]\n"+c.profile)
			if c.container {
				t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", a.url+"/container/role")
			}
			calls, err := a.list(s3.Options{})
			require.ErrorIs(t, err, s3.ErrNoCredentials)
			require.Empty(t, calls)

			calls, err = a.list(s3.Options{MachineRole: true})
			require.NoError(t, err)
			assert.Contains(t, calls[len(calls)-1], "/bucket/ "+c.signer)
		})
	}
}

// proxiedHost is loopback, spelt so that Go does not exempt it from the proxy.
const proxiedHost = "LocalHost"

// tunnel is the proxy of the whole test process, since Go reads the variables only once. It leads only to loopback.
type tunnel struct{ asked sync.Map }

var proxy tunnel

func (p *tunnel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.asked.Store(r.Host, true)
	port, local := strings.CutPrefix(r.Host, proxiedHost+":")
	if !local || r.Method != http.MethodConnect {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	server, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (p *tunnel) wasAskedFor(address string) bool {
	_, host, _ := strings.Cut(address, "://")
	_, asked := p.asked.Load(host)
	return asked
}

func behindProxy(address string) string { return strings.Replace(address, "127.0.0.1", proxiedHost, 1) }

func TestWebIdentityAndS3UseTheProxyAndTheAuthorities(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	setFile(t, "AWS_CA_BUNDLE", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))

	a, services := newAmazon(t), []string{"AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL_S3"}
	for _, variable := range services {
		server := httptest.NewUnstartedServer(a)
		server.TLS = &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		}
		server.StartTLS()
		t.Cleanup(server.Close)
		t.Setenv(variable, behindProxy(server.URL))
	}
	setFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", "token")
	t.Setenv("AWS_ROLE_ARN", "r")
	a.requireCalls(t, s3.Options{}, "AssumeRoleWithWebIdentity", "/bucket/ ROLE eu-west-1 session")
	for _, variable := range services {
		assert.True(t, proxy.wasAskedFor(os.Getenv(variable)), variable)
	}
}

func TestAMetadataServiceIsNotAskedThroughTheProxy(t *testing.T) {
	a := newAmazon(t)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", behindProxy(a.url))
	_, err := a.list(s3.Options{MachineRole: true})
	require.NoError(t, err)
	assert.False(t, proxy.wasAskedFor(behindProxy(a.url)))
}

func TestEndpointsAndRegionsComeFromTheConfiguration(t *testing.T) {
	const (
		ireland  = "s3.eu-west-1.amazonaws.com"
		profiles = "[default]\nregion = eu-west-1\nendpoint_url = http://all\n"
		services = profiles + "services = s\n[services s]\ns3 =\n  endpoint_url = http://own\n"
	)
	for _, c := range []struct {
		options                      s3.Options
		variable, file, bucketRegion string
		want                         [3]string
	}{
		{want: [3]string{"https://s3.amazonaws.com"}},
		{variable: "AWS_REGION=eu-west-1", want: [3]string{"https://" + ireland, "eu-west-1", ireland}},
		{variable: "AWS_DEFAULT_REGION=eu-west-1", bucketRegion: "us-west-2",
			want: [3]string{"https://s3.us-west-2.amazonaws.com", "us-west-2", ireland}},
		{variable: "AWS_REGION=cn-north-1", bucketRegion: "cn-northwest-1", want: [3]string{
			"https://s3.cn-northwest-1.amazonaws.com.cn", "cn-northwest-1", "s3.cn-north-1.amazonaws.com.cn"}},
		{options: s3.Options{Region: "us-gov-west-1"}, variable: "AWS_USE_FIPS_ENDPOINT=true",
			file: "[default]\nregion = x",
			want: [3]string{"https://s3-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1"}},
		{options: s3.Options{Endpoint: ireland}, variable: "AWS_REGION=x",
			want: [3]string{"https://" + ireland, "eu-west-1"}},
		{options: s3.Options{Endpoint: "job"}, file: services, want: [3]string{"https://job", "eu-west-1"}},
		{file: profiles, want: [3]string{"http://all", "eu-west-1"}},
		{file: services, want: [3]string{"http://own", "eu-west-1"}},
		{file: services, variable: "AWS_ENDPOINT_URL=http://set", want: [3]string{"http://set", "eu-west-1"}},
		{file: services, variable: "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true",
			want: [3]string{"https://" + ireland, "eu-west-1", ireland}},
	} {
		t.Run(c.variable, func(t *testing.T) {
			if name, value, ok := strings.Cut(c.variable, "="); ok {
				t.Setenv(name, value)
			}
			setFile(t, "AWS_CONFIG_FILE", c.file)
			route, err := s3.Route(c.options, c.bucketRegion)
			require.NoError(t, err)
			assert.Equal(t, c.want, route)
		})
	}
}

func TestABucketsRegionIsReadFromARedirect(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "HEAD /bucket", r.Method+" "+r.URL.Path)
		w.Header().Set("X-Amz-Bucket-Region", "us-west-2")
		w.WriteHeader(http.StatusMovedPermanently)
	}))
	endpoint, err := url.Parse(server.URL)
	require.NoError(t, err)
	fsys := scripted(t, http.NotFound)
	region, err := fsys.RegionAt(endpoint)
	require.NoError(t, err)
	assert.Equal(t, "us-west-2", region)

	server.Close()
	_, err = fsys.RegionAt(endpoint)
	assert.ErrorIs(t, err, s3.ErrUnavailable)
}
