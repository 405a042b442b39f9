package console

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devboxes/devboxes/web/ui"
)

// rowsPerPage is for lists that an operation returns whole.
const rowsPerPage = 100

// pageOf returns the rows that follow the URL's `after`, in the order of their keys, and the next page's address if there is one.
func pageOf[T any](v *visit, rows []T, key func(T) string) (page []T, next string) {
	after := v.param("after")
	page = slices.DeleteFunc(slices.Clone(rows), func(row T) bool { return key(row) <= after })
	if len(page) == 0 { // they have gone since the link was made
		page = slices.Clone(rows)
	}
	slices.SortFunc(page, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	if len(page) <= rowsPerPage {
		return page, ""
	}
	return page[:rowsPerPage], v.with("after", key(page[rowsPerPage-1]))
}

// refusedForm is the Do of the form that has just been refused, if any.
func refusedForm(v *visit) string {
	if v.page.Failed == nil {
		return ""
	}
	return v.page.Failed.Values.Get("do")
}

// refusalOf returns the Failure of the form with that action, or an empty one.
func refusalOf(v *visit, do string) ui.Failure {
	if refusedForm(v) != do {
		return ui.Failure{}
	}
	return *v.page.Failed
}

// quantity reads a field that is zero when empty.
func quantity[T any](f *form, field string, parse func(string) (T, error)) (value T, err error) {
	if f.text(field) != "" {
		if value, err = parse(f.text(field)); err != nil {
			err = wrong(field, err)
		}
	}
	return value, err
}

// losses are the settings that something could lose to a namesake, and whether it would.
type losses map[string]bool

// agreed refuses a replacement that loses settings, until the person has ticked replaceAnyway for those very ones.
func (l losses) agreed(f *form, name string) error {
	lost := slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(setting string) bool { return !l[setting] })
	warning := fmt.Errorf("nothing has changed yet: %s exists, and saving would drop %s; fill in what should stay", name, strings.Join(lost, ", and "))
	if len(lost) == 0 || f.text("anyway") == warning.Error() {
		return nil
	}
	return wrong("anyway", warning)
}
