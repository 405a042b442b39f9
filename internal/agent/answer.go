package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// answersSchema does not list the ids, so that the tools stay the same for a provider's cache.
func answersSchema() schema {
	answer := object(map[string]schema{
		"id":    text("As the brief gives it."),
		"fixed": {Type: "boolean", Description: "True only if the code now does what it asked for."},
		"text": text("Markdown, a sentence or two that is posted as your reply: what you changed, or your answer, " +
			"or the reason and the evidence for leaving it."),
	}, "id", "fixed", "text")
	return schema{Type: "array", Items: &answer, Description: "One for each finding and comment that the brief says you must answer."}
}

type answerArgs struct {
	ID    string `json:"id"`
	Fixed *bool  `json:"fixed"`
	Text  string `json:"text"`
}

// parseAnswers returns them in the order of what is owed.
func (l *loop) parseAnswers(given []answerArgs) (answers []Answer, problems []string) {
	byID := map[string][]answerArgs{}
	for _, args := range given {
		byID[keyword(args.ID)] = append(byID[keyword(args.ID)], args)
	}
	for _, point := range l.brief.Owed {
		switch found := byID[keyword(point.ID)]; {
		case len(found) != 1:
			problems = append(problems, fmt.Sprintf(`"answers" must have one for %s, and has %d`, point.ID, len(found)))
		case found[0].Fixed == nil:
			problems = append(problems, fmt.Sprintf(`the answer to %s must say whether it is "fixed"`, point.ID))
		case !*found[0].Fixed && l.remark(found[0].Text) == "":
			problems = append(problems, fmt.Sprintf(`%s is not fixed, so its answer needs a reason in "text"`, point.ID))
		default:
			answers = append(answers, Answer{ID: point.ID, Fixed: *found[0].Fixed, Text: cmp.Or(l.remark(found[0].Text), "Fixed.")})
		}
		delete(byID, keyword(point.ID))
	}
	if i := slices.IndexFunc(given, func(args answerArgs) bool { return byID[keyword(args.ID)] != nil }); i >= 0 {
		problems = append(problems, fmt.Sprintf("%q is not among those to answer, which are: %s",
			oneLine(l.clean(given[i].ID), maxDetail), strings.Join(l.brief.owedIDs(), ", ")))
	}
	return answers, problems
}
