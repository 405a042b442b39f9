package console

import (
	"iter"
	"net/url"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
	"github.com/devboxes/devboxes/web/internal/timeline"
)

// A page of a step's log ends at whichever of these comes first. Events count whether they are shown or not.
const logLines, logBytes, logEvents = 1000, 200 << 10, 20_000

// events reads a log that is not followed. An error is its last item.
func (v *visit) events(request *v1.StreamEventsRequest) iter.Seq2[*v1.Event, error] {
	return func(yield func(*v1.Event, error) bool) {
		for batch, err := range v.batches(request) {
			if err != nil {
				yield(nil, err)
			}
			for _, event := range batch {
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// lastBytes keeps a page's worth from the end.
func lastBytes(events []*v1.Event) []*v1.Event {
	size := 0
	for i, event := range slices.Backward(events) {
		if size += proto.Size(event); size > logBytes {
			return events[i:]
		}
	}
	return events
}

// logLink is the first page of an entry's lines.
func logLink(v *visit, entry *timeline.Entry) string {
	query := url.Values{"after": {strconv.FormatInt(entry.GetSequence(), 10)}}
	if entry.GetItem() != "" {
		query.Set("item", entry.GetItem())
	}
	return v.link("sessions", v.r.PathValue("key"), "log") + "?" + query.Encode()
}

// showLog shows the lines of one step or item, from an event to where the next step begins.
func showLog(v *visit) (view, error) {
	after, _ := strconv.ParseInt(v.param("after"), 10, 64)
	var entry timeline.Entry
	var more string
	size, item := 0, v.r.URL.Query().Get("item")
	for event, err := range v.events(&v1.StreamEventsRequest{Key: v.r.PathValue("key"), After: after}) {
		if err != nil {
			return view{}, err
		}
		if timeline.Holds(event) && (event.GetItem() == "" || event.GetItem() == item) {
			break
		}
		if len(entry.Lines) >= logLines || size >= logBytes || event.GetSequence() > after+logEvents {
			more = v.with("after", strconv.FormatInt(event.GetSequence()-1, 10))
			break
		}
		if event.Detail() && event.GetItem() == item {
			entry.Lines, size = append(entry.Lines, entry.Clean(event)), size+proto.Size(event)
		}
	}
	if v.fragment() {
		return view{Body: logPart(entry.Lines, more)}, nil
	}
	return view{Title: "Log of " + v.r.PathValue("key"), Body: logPage(v, entry.Lines, more)}, nil
}
