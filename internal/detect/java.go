package detect

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strconv"

	"golang.org/x/mod/semver"
)

const defaultJDK = 21

var (
	// jdks have long-term support. Each also compiles for the releases before it.
	jdks = []int{8, 11, 17, 21, 25}

	javaPin       = regexp.MustCompile(`^(?:[a-z][a-z0-9]*-)*(?:1\.)?(\d{1,2})\b`)
	sdkmanJava    = regexp.MustCompile(`(?m)^\s*java\s*=\s*(\S+)`)
	javaComment   = regexp.MustCompile(`(?s:<!--.*?-->)|(?m:^\s*//.*)`)
	mavenLevel    = regexp.MustCompile(`<(?:maven\.compiler\.)?(?:release|source|target|(?:java|jdk)[.-]?[vV]ersion)>\s*(?:1\.)?(\d{1,2})\s*<`)
	gradleLevel   = regexp.MustCompile(`(?:JavaVersion\.VERSION_(?:1_)?|(?:source|target)Compatibility\s*=?\s*["']?(?:1\.)?|release(?:\.set\(|\s*=\s*))(\d{1,2})\b`)
	gradleJDK     = regexp.MustCompile(`(?:JavaLanguageVersion\.of|jvmToolchain)\(\s*["']?(\d{1,2})\b`)
	gradleRelease = regexp.MustCompile(`gradle-(\d{1,2}\.\d{1,2})`)
	android       = regexp.MustCompile(`com\.android\.(application|library|tools\.build)|plugins\.android`)
)

// Both tools fetch parts of the test classpath only when tests run, so setup runs them and ignores
// the result. The images are the tools' own, since those of a bare JDK have no git.
func (s *survey) java(dir string) stack {
	if manifest := s.first(dir, "pom.xml"); manifest != "" {
		return s.maven(dir, manifest)
	}
	if manifest := s.first(dir, "build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"); manifest != "" {
		return s.gradle(dir, manifest)
	}
	return stack{}
}

func (s *survey) maven(dir, manifest string) stack {
	mvn := cmp.Or(s.wrapper(dir, "mvnw", ".mvn/wrapper"), "mvn")
	st := stack{manifests: []string{manifest}, test: mvn + " --batch-mode test"}
	st.setup = []string{st.test + " -Dmaven.test.failure.ignore=true"}
	if mvn != "mvn" {
		st.variables = map[string]string{"MAVEN_CONFIG": ""} // older wrappers pass the image's value as an argument
	}
	jdk := s.pinnedJDK(&st, dir)
	if level := highest(mavenLevel, s.text(manifest)); jdk == 0 && level > 0 {
		jdk, st.imageReason = supportedJDK(level), fmt.Sprintf("for Java %d in %s", level, manifest)
	}
	st.image = fmt.Sprint("maven:3-eclipse-temurin-", cmp.Or(jdk, defaultJDK))
	return st
}

func (s *survey) gradle(dir, manifest string) stack {
	gradle := cmp.Or(s.wrapper(dir, "gradlew", "gradle/wrapper/gradle-wrapper.jar"), "gradle") + " --no-daemon"
	st := stack{
		manifests: []string{manifest},
		setup:     []string{gradle + " testClasses", "{ " + gradle + " --continue test || true; }"},
		test:      gradle + " --offline test",
		// The image's own is a volume, which no snapshot holds.
		variables: map[string]string{"GRADLE_USER_HOME": "/var/tmp/gradle"},
	}
	script := s.text(manifest) + "\n" + s.text(s.first(dir, "app/build.gradle.kts", "app/build.gradle", "lib/build.gradle.kts", "lib/build.gradle"))
	s.text(s.first(dir, "gradle/libs.versions.toml")) // for noteDocker
	if android.MatchString(script) {
		st.notes = append(st.notes, manifest+" builds for Android: set an image that has the Android SDK.")
	}

	// A toolchain must be there in that very release; otherwise the JDK need only run Gradle.
	jdk := s.pinnedJDK(&st, dir)
	if toolchain := highest(gradleJDK, script); jdk == 0 && toolchain >= jdks[0] {
		jdk, st.imageReason = toolchain, "for the toolchain in the Gradle build"
	}
	if jdk == 0 {
		jdk = defaultJDK
		if level := highest(gradleLevel, script); level > 0 {
			jdk, st.imageReason = supportedJDK(level), fmt.Sprintf("for Java %d in the Gradle build", level)
		}
		properties := path.Join(dir, "gradle/wrapper/gradle-wrapper.properties")
		if runs := jdkForGradle(jdk, find(gradleRelease, s.text(properties))); runs != jdk {
			jdk, st.imageReason = runs, "which runs the Gradle in "+properties
		}
	}
	st.image = fmt.Sprint("gradle:jdk", jdk)
	return st
}

// jdkForGradle returns the JDK nearest to the one wanted on which a release of Gradle runs.
func jdkForGradle(wanted int, release string) int {
	before := func(other string) bool { return semver.Compare("v"+release, "v"+other) < 0 }
	switch {
	case release == "":
		return wanted
	case before("5.0"):
		return 8
	case before("7.3"):
		return min(wanted, 11)
	case before("8.5"):
		return min(wanted, 17)
	case before("9.0"):
		return min(wanted, 21)
	case wanted < 17:
		return defaultJDK
	}
	return wanted
}

// wrapper returns the command for a wrapper script, if what it needs was committed too.
func (s *survey) wrapper(dir, script, needs string) string {
	switch {
	case !s.has(dir, script) || !s.has(dir, needs):
		return ""
	case s.entry(path.Join(dir, script)).Mode&0o100 == 0: // as when committed on Windows
		return "bash " + script
	}
	return "./" + script
}

func (s *survey) pinnedJDK(st *stack, dir string) int {
	p := s.pinned(dir, []string{".java-version"}, "java")
	if p.version == "" {
		p.file = cmp.Or(s.first(dir, ".sdkmanrc"), ".sdkmanrc")
		p.version = find(sdkmanJava, s.text(p.file))
	}
	jdk, _ := strconv.Atoi(find(javaPin, p.version))
	if jdk == 0 {
		return 0
	}
	st.imageReason = "for the version in " + p.file
	if jdk < defaultJDK { // not every short-lived release before it has an image
		return supportedJDK(jdk)
	}
	return jdk
}

func supportedJDK(level int) int {
	for _, jdk := range jdks {
		if jdk >= level {
			return jdk
		}
	}
	return level
}

// highest returns the greatest number that pattern finds outside comments, or zero.
func highest(pattern *regexp.Regexp, text string) (level int) {
	for _, match := range pattern.FindAllStringSubmatch(javaComment.ReplaceAllString(text, ""), -1) {
		n, _ := strconv.Atoi(match[1])
		level = max(level, n)
	}
	return level
}
