package lease

import (
	"context"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
	v1 "github.com/devboxes/devboxes/proto/devboxes/v1"
)

// SubmitReview has a Review posted, after what is logged so far.
func (l *Lease) SubmitReview(ctx context.Context, req *runnerv1.SubmitReviewRequest) error {
	l.flush()
	req.Lease = l.GetLease()
	_, err := call(ctx, l, callLimit, l.client.SubmitReview, req)
	return err
}

// SubmitAnswers has the comments that started the Run answered.
func (l *Lease) SubmitAnswers(ctx context.Context, answers []*v1.Answer) error {
	_, err := call(ctx, l, callLimit, l.client.SubmitAnswers, &runnerv1.SubmitAnswersRequest{Lease: l.GetLease(), Answers: answers})
	return err
}

// SubmitComment has a comment posted once for its id, or says why it cannot be.
func (l *Lease) SubmitComment(ctx context.Context, id, text string) error {
	_, err := call(ctx, l, callLimit, l.client.SubmitComment, &runnerv1.SubmitCommentRequest{Lease: l.GetLease(), Id: id, Text: text})
	return err
}
