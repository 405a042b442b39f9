package guest

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// unattended overrides the image's environment, because nobody is there to answer a program.
var unattended = map[string]string{
	"CI":                  "true",
	"DEBIAN_FRONTEND":     "noninteractive",
	"EDITOR":              "true",
	"GIT_EDITOR":          "true",
	"GIT_PAGER":           "cat",
	"GIT_SEQUENCE_EDITOR": "true",
	"GIT_TERMINAL_PROMPT": "0",
	"PAGER":               "cat",
	"PIP_NO_INPUT":        "1",
	"TAR_OPTIONS":         "--no-same-owner", // or root, which may not give files away here, fails to unpack
	"TERM":                "dumb",
	"VISUAL":              "true",
}

// prepareEnvironment makes the guest's own environment the one that commands start from.
func prepareEnvironment() error {
	var errs []error
	for name, value := range unattended {
		errs = append(errs, os.Setenv(name, value))
	}
	if os.Getenv("LANG") == "" {
		errs = append(errs, os.Setenv("LANG", "C.UTF-8"))
	}
	// Docker gives "/" to a user that has no entry in /etc/passwd.
	const writeAndEnter = 0o3
	if home := os.Getenv("HOME"); home == "/" || syscall.Access(home, writeAndEnter) != nil {
		errs = append(errs, os.Setenv("HOME", SpareHome))
	}
	return errors.Join(errs...)
}

// bundleVariables name a file of certificates, to the programs that ignore the system's.
var bundleVariables = []string{
	"AWS_CA_BUNDLE",
	"CARGO_HTTP_CAINFO",
	"CURL_CA_BUNDLE",
	"GIT_SSL_CAINFO",
	"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	"NODE_EXTRA_CA_CERTS",
	"PIP_CERT",
	"REQUESTS_CA_BUNDLE",
	"SSL_CERT_FILE", // OpenSSL, Go, Ruby, uv
}

// trustBundle points later commands at Bundle and TrustStore. It keeps the image's options for Java.
func trustBundle() error {
	const java = "JAVA_TOOL_OPTIONS"
	options := os.Getenv(java) + " -Djavax.net.ssl.trustStore=" + TrustStore + " -Djavax.net.ssl.trustStoreType=PKCS12"
	errs := []error{os.Setenv(java, strings.TrimSpace(options))}
	for _, name := range bundleVariables {
		errs = append(errs, os.Setenv(name, Bundle))
	}
	return errors.Join(errs...)
}

// environment returns the guest's variables with overrides applied, and the resulting PATH. That
// alone is expanded as a shell would, since any other value may be a secret or a person's text.
func environment(overrides []string) (env []string, path string) {
	values := map[string]string{}
	for _, entry := range slices.Backward(append(os.Environ(), overrides...)) {
		name, value, _ := strings.Cut(entry, "=")
		if _, seen := values[name]; seen {
			continue
		}
		if values[name] = value; name != "PATH" {
			env = append(env, entry)
		}
	}
	path, values["PATH"] = values["PATH"], os.Getenv("PATH")
	path = strings.ReplaceAll(":"+path, ":~/", ":$HOME/")[1:]
	path = os.Expand(path, func(name string) string { return values[name] })
	return append(env, "PATH="+path), path
}

// lookPath is exec.LookPath for a command's PATH instead of ours. It returns "" for no match.
func lookPath(name, path string) string {
	if strings.Contains(name, "/") {
		return name
	}
	for _, dir := range filepath.SplitList(path) {
		program := filepath.Join(dir, name)
		if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return program
		}
	}
	return ""
}
