package jobfile

import (
	"regexp"
	"slices"
)

// Mask stands for a secret in a message.
const Mask = "******"

var secretName = regexp.MustCompile(`(?i)password|passwd|passphrase|secret|jaas\.config|user\.info|authorization|` +
	`(token|credentials?|(api|access|private|account|keystore)[._-]?key([._-]?id)?)$|(^|[._-])(pass|pwd|pw|auth)$`)

// IsSecretName reports whether a key or a variable is named like a secret.
func IsSecretName(name string) bool { return secretName.MatchString(name) }

// inSecret reports whether the value being read belongs to a key that is named like a secret.
func (p *parser) inSecret() bool { return slices.ContainsFunc(p.path, IsSecretName) }

// hideReferences keeps a ${...} that is only a part of a secret out of messages, since it may be no variable at all.
func hideReferences(pieces []*node) {
	for _, piece := range pieces {
		if piece.reference != nil {
			piece.reference.secret = true
		}
	}
}
