package plan

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/culvert/culvert/runtime/connector/option"
	"github.com/culvert/culvert/runtime/internal/jobfile"
)

var (
	userName = regexp.MustCompile(`(?i)(^|[._-])user(name)?$`)

	urlParameters = []*regexp.Regexp{
		regexp.MustCompile(`;([\w.-]+)=(\{[^}]*\}|[^;]*)`),
		regexp.MustCompile(`[?&]([\w.-]+)=([^&]*)`),
	}
	urlUser     = regexp.MustCompile(`://([^/:@\s]*):(\S*)@`)
	portAndPath = regexp.MustCompile(`^\d+/`)
	quotedPair  = regexp.MustCompile(`([\w.]+)\s*=\s*["']([^"']*)["']`)
)

// Secrets lists the job's secret values, longest first, so that they can be masked in what is logged.
func Secrets(file *jobfile.File, settings Settings) []string {
	found := map[string]bool{}
	add := func(secret string) {
		found[secret] = true
		if decoded, err := url.PathUnescape(secret); err == nil {
			found[decoded] = true
		}
	}
	visitScalars(file, settings, func(value *option.Value, secret bool) {
		_, passwords, _ := splitURL(value.Text)
		for _, password := range passwords {
			add(password)
		}
		if !secret {
			return
		}
		add(value.Text)
		for _, pair := range quotedPair.FindAllStringSubmatch(value.Text, -1) {
			if jobfile.IsSecretName(pair[1]) {
				add(pair[2])
			}
		}
	})
	for name, value := range file.Variables {
		if jobfile.IsSecretName(name) {
			add(value)
		}
	}
	delete(found, "")
	secrets := slices.Sorted(maps.Keys(found))
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

// Credentials lists, in order, the -i variables that are named like a credential or are used only as one.
func Credentials(file *jobfile.File, settings Settings) []string {
	credential, ordinary := map[string]bool{}, map[string]bool{}
	visitScalars(file, settings, func(value *option.Value, secret bool) {
		public, passwords, users := splitURL(value.Text)
		for _, name := range file.Uses[value] {
			text := file.Variables[name]
			inLogin := slices.ContainsFunc(slices.Concat(passwords, users), func(part string) bool {
				return strings.Contains(part, text)
			})
			if secret || inLogin && (slices.Contains(passwords, text) || !strings.Contains(public, text)) {
				credential[name] = true
			} else {
				ordinary[name] = true
			}
		}
	})
	var names []string
	for _, name := range slices.Sorted(maps.Keys(file.Variables)) {
		if jobfile.IsSecretName(name) || credential[name] && !ordinary[name] {
			names = append(names, name)
		}
	}
	return names
}

// visitScalars calls visit for each scalar in the job's blocks, and says whether all of it is secret.
func visitScalars(file *jobfile.File, settings Settings, visit func(value *option.Value, secret bool)) {
	var inValue func(value *option.Value, secret, byName bool)
	inValue = func(value *option.Value, secret, byName bool) {
		if value.IsScalar() {
			visit(value, secret)
		}
		for _, item := range value.Items {
			inValue(item, secret, byName)
		}
		for _, field := range value.Fields {
			// Most entries of a secret map of properties, such as ssl = true, are not worth masking.
			inValue(field.Value, secret && !byName || byName && jobfile.IsSecretName(field.Key), byName)
		}
	}
	var inBlock func(block *option.Value, specs []option.Spec)
	inBlock = func(block *option.Value, specs []option.Spec) {
		for _, s := range settingsOf(block, specs) {
			blocks := s.blocks()
			if s.isSecret() || len(blocks) == 0 {
				inValue(s.value, s.isSecret(), s.holdsProperties())
				continue
			}
			for _, nested := range blocks {
				inBlock(nested, s.info.Nested)
			}
		}
	}
	inBlock(file.Env, EnvOptions())
	for _, v := range verticesOf(file, offersOf(settings)) {
		inBlock(v.block.Options, v.specs)
	}
}

func (s setting) isSecret() bool {
	if s.info == nil || s.info.Role == option.RoleIgnored || s.info.Role == option.RoleUnsupported {
		return jobfile.IsSecretName(s.name)
	}
	return s.info.Role == option.RoleSecret
}

var stringMapType = option.StringMap("", "").Info().Type

// holdsProperties reports whether the keys within the setting name options, and not, say, a column called password.
func (s setting) holdsProperties() bool {
	if s.info == nil {
		return s.name != "schema"
	}
	return s.info.Type == stringMapType || s.info.Role == option.RoleIgnored ||
		strings.HasSuffix(s.name, "properties") || strings.HasSuffix(s.name, "config")
}

// splitURL takes the login out of a URL. Other text comes back whole.
func splitURL(text string) (public string, passwords, users []string) {
	if !strings.Contains(text, "://") && !strings.HasPrefix(text, "jdbc:") {
		return text, nil, nil
	}
	public = text
	for _, pattern := range urlParameters {
		public = pattern.ReplaceAllStringFunc(public, func(parameter string) string {
			switch match := pattern.FindStringSubmatch(parameter); {
			case jobfile.IsSecretName(match[1]):
				passwords = append(passwords, match[2])
			case userName.MatchString(match[1]):
				users = append(users, match[2])
			default:
				return parameter
			}
			return ""
		})
	}
	if strings.Contains(text, "?") && !strings.Contains(public, "?") {
		public = strings.Replace(public, "&", "?", 1)
	}
	if match := urlUser.FindStringSubmatch(public); match != nil && !portAndPath.MatchString(match[2]) {
		users, passwords = append(users, match[1]), append(passwords, match[2])
		public = strings.Replace(public, match[0], "://", 1)
	}
	return public, passwords, users
}
