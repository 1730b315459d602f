// Package certificates makes the PEM files that the checks need to speak TLS on loopback.
package certificates

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Files names the PEM files of an authority, and of a server on 127.0.0.1 and a client that it vouches for.
// The client's name is not that of a user, so its certificate does not stand in for a password.
type Files struct {
	Authority      string
	Server, Client KeyPair
}

// KeyPair names the PEM files of a certificate and its key.
type KeyPair struct{ Cert, Key string }

type identity struct {
	files       KeyPair
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// New makes a new authority in dir.
func New(dir string) (*Files, error) {
	authority, err := issue(dir, "authority", nil)
	if err != nil {
		return nil, err
	}
	server, serverErr := issue(dir, "server", &authority)
	client, clientErr := issue(dir, "client", &authority)
	return &Files{authority.files.Cert, server.files, client.files}, errors.Join(serverErr, clientErr)
}

// issue makes an authority if it is given none.
func issue(dir, name string, authority *identity) (id identity, err error) {
	id.files = KeyPair{filepath.Join(dir, name+".crt"), filepath.Join(dir, name+".key")}
	id.certificate = &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		BasicConstraintsValid: true, IsCA: authority == nil,
	}
	if id.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return id, err
	}
	if authority == nil {
		authority = &id
	}
	certificate, signErr := x509.CreateCertificate(
		rand.Reader, id.certificate, authority.certificate, id.key.Public(), authority.key)
	key, keyErr := x509.MarshalPKCS8PrivateKey(id.key)
	return id, errors.Join(signErr, keyErr,
		os.WriteFile(id.files.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600),
		os.WriteFile(id.files.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}
