package detect

import (
	"regexp"
	"strings"
)

var (
	rubyTags    = []string{"3.4", "3.3", "3.2", "4.0", "3.1", "3.0", "2.7"}
	gemfileRuby = regexp.MustCompile(`(?m)^\s*ruby[ (]+((?:["'][^"'\n]*["'][, ]*)+)`)
)

func (s *survey) ruby(dir string) stack {
	manifest := s.first(dir, "Gemfile", "gems.rb")
	if manifest == "" {
		return stack{}
	}
	st := stack{manifests: []string{manifest}, setup: []string{"bundle install"}}
	// Bundler refuses any other Ruby than an exact one in the Gemfile, so that comes first.
	asked := strings.Trim(strings.NewReplacer(`"`, "", "'", "").Replace(find(gemfileRuby, s.text(manifest))), ", ")
	if plainVersion.MatchString(asked) {
		st.usePin("ruby", pin{asked, manifest})
	} else if !st.usePin("ruby", s.pinned(dir, []string{".ruby-version"}, "ruby")) {
		st.useRange("ruby", pin{pessimistic(asked), manifest}, rubyTags...)
	}

	rails := s.has(dir, "config/application.rb")
	switch {
	case s.has(dir, ".rspec"), s.has(dir, "spec") && (!s.has(dir, "Rakefile") || strings.Contains(s.text(manifest), "rspec")):
		st.test = "bundle exec rspec"
	case rails:
		st.test = "bundle exec rails test"
	case s.has(dir, "Rakefile") && s.has(dir, "test"):
		st.test = "bundle exec rake test"
	case s.has(dir, "Rakefile") && s.has(dir, "spec"):
		st.test = "bundle exec rake"
	}
	if rails {
		st.variables = map[string]string{"RAILS_ENV": "test"}
		// Not in setup: a service starts empty in each sandbox.
		if s.has(dir, "config/database.yml") {
			st.test = chain("bundle exec rails db:prepare", st.test)
		} else {
			st.notes = append(st.notes, "config/database.yml is not committed: if the tests need a database, write it in the setup command, and run `bundle exec rails db:prepare` before them.")
		}
	}
	return st
}
