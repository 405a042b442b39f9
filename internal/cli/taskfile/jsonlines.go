package taskfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

var errNotAnObject = errors.New("each line must be one whole JSON object, as `jq -c` writes them, or `jq -c '.[]'` for an array")

func (f *File) readJSONLines(text string) {
	line := 0
	for object := range strings.Lines(text) {
		line++
		if object = trim(object); object == "" {
			continue
		}
		if f.full(line) {
			return
		}
		columns, values, err := readObject(object)
		if err == nil {
			f.add(line, columns, values)
			continue
		}
		f.note(line, err)
		if object == "{" || object == "[" {
			return // the file is indented, so every line would say the same
		}
	}
}

// readObject goes key by key, since a map would hide one that is given twice.
func readObject(object string) (columns []column, values []string, err error) {
	if err := json.Unmarshal([]byte(object), new(json.RawMessage)); err != nil {
		return nil, nil, fmt.Errorf("%w; %w", err, errNotAnObject)
	}
	decoder := json.NewDecoder(strings.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil, nil, errNotAnObject
	}
	var names []string
	for decoder.More() {
		key, _ := decoder.Token()
		name, _ := key.(string)
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return nil, nil, err
		}
		var text string
		var number json.Number // such as a ticket's
		if json.Unmarshal(raw, &text) != nil && json.Unmarshal(raw, &number) != nil && !strings.HasPrefix(name, "#") {
			return nil, nil, fmt.Errorf("the value of %.40q must be a string", name)
		}
		names, values = append(names, name), append(values, text+number.String())
	}
	columns, err = columnsOf(names)
	return columns, values, err
}
