package model

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// reasoningDetails joins OpenRouter's reasoning_details. A signed thought arrives in many pieces,
// and is valid only when it goes back as one.
type reasoningDetails []*reasoningDetail

type reasoningDetail struct {
	opening gjson.Result
	// field holds the growing text: "text", "summary", or "" for a detail that arrives whole.
	field     string
	text      strings.Builder
	signature string
}

var growingFields = map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}

func (d *reasoningDetails) add(pieces gjson.Result) {
	for _, piece := range pieces.Array() {
		field := growingFields[piece.Get("type").Str]
		if n := len(*d); n == 0 || !(*d)[n-1].continuedBy(piece, field) {
			*d = append(*d, &reasoningDetail{opening: piece, field: field})
		}
		if last := (*d)[len(*d)-1]; field != "" {
			last.text.WriteString(piece.Get(field).Str)
			last.signature = piece.Get("signature").Str
		}
	}
}

func (d *reasoningDetail) continuedBy(piece gjson.Result, field string) bool {
	return field != "" && field == d.field && d.signature == "" && piece.Get("index").Int() == d.opening.Get("index").Int()
}

// whole returns the joined details, less a last thought that was cut short of its signature.
func (d reasoningDetails) whole(stop Stop) []json.RawMessage {
	var details []json.RawMessage
	for i, detail := range d {
		if i == len(d)-1 && stop != Done && detail.field == "text" && detail.signature == "" {
			break
		}
		// sjson fails only on a bad path, and encodeNative checks the result.
		raw := detail.opening.Raw
		if detail.field != "" {
			raw, _ = sjson.Set(raw, detail.field, detail.text.String())
		}
		if detail.signature != "" {
			raw, _ = sjson.Set(raw, "signature", detail.signature)
		}
		details = append(details, json.RawMessage(raw))
	}
	return details
}
