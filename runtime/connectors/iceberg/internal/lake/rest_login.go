package lake

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/culvert/culvert/runtime/vfs/s3"
)

func (c *restClient) tokenSource() oauth2.TokenSource {
	given := c.properties
	if given["credential"] == "" {
		if given["token"] == "" {
			return nil
		}
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: given["token"]})
	}
	id, secret, named := strings.Cut(given["credential"], ":")
	if !named {
		id, secret = "", id
	}
	config := clientcredentials.Config{
		ClientID: id, ClientSecret: secret, TokenURL: cmp.Or(given["oauth2-server-uri"], c.address("oauth/tokens")),
		Scopes: []string{cmp.Or(given["scope"], "catalog")}, AuthStyle: oauth2.AuthStyleInParams,
		EndpointParams: url.Values{},
	}
	for _, key := range []string{"audience", "resource"} {
		if given[key] != "" {
			config.EndpointParams.Set(key, given[key])
		}
	}
	return config.TokenSource(context.WithValue(c.ctx, oauth2.HTTPClient, c.http))
}

func (c *restClient) authorize(request *http.Request) error {
	given := c.properties
	request.Header.Set("X-Iceberg-Access-Delegation", "vended-credentials")
	for key, value := range given {
		if header, ok := strings.CutPrefix(key, "header."); ok {
			request.Header.Set(header, value)
		}
	}
	if c.tokens != nil {
		token, err := c.tokens.Token()
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
			return classify(refusal.Response, err)
		}
		if err != nil {
			return err
		}
		token.SetAuthHeader(request)
	}
	if !strings.EqualFold(given["rest.sigv4-enabled"], "true") {
		return nil
	}
	options := s3OptionsOf(given)
	if c.account == nil || options != c.accountOptions {
		account, err := s3.LoadConfig(options)
		if err != nil {
			return classifySetup(err)
		}
		c.account, c.accountOptions = &account, options
	}
	keys, err := c.account.Credentials.Retrieve(c.ctx)
	if err != nil {
		return classifySetup(err)
	}
	noBody := sha256.Sum256(nil)
	request.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(noBody[:]))
	return sigv4.NewSigner().SignHTTP(c.ctx, keys,
		request, hex.EncodeToString(noBody[:]), cmp.Or(given["rest.signing-name"], "execute-api"),
		cmp.Or(given["rest.signing-region"], options.Region, c.account.Region), time.Now())
}
