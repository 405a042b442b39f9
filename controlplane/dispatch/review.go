package dispatch

import (
	"context"

	"github.com/devboxes/devboxes/db"
	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

// SubmitReview implements dispatch.review.
func (s *Service) SubmitReview(ctx context.Context, req *runnerv1.SubmitReviewRequest) (*runnerv1.SubmitReviewResponse, error) {
	_, err := s.fenced(ctx, req.GetLease(), func(tx db.Tx, run db.Run) error { return s.Reviews.SubmitReview(ctx, tx, run, req) })
	return &runnerv1.SubmitReviewResponse{}, err
}

// SubmitAnswers implements dispatch.answer.
func (s *Service) SubmitAnswers(ctx context.Context, req *runnerv1.SubmitAnswersRequest) (*runnerv1.SubmitAnswersResponse, error) {
	_, err := s.fenced(ctx, req.GetLease(), func(tx db.Tx, run db.Run) error { return s.Reviews.SubmitAnswers(ctx, tx, run, req) })
	return &runnerv1.SubmitAnswersResponse{}, err
}

// SubmitComment implements dispatch.comment.
func (s *Service) SubmitComment(ctx context.Context, req *runnerv1.SubmitCommentRequest) (*runnerv1.SubmitCommentResponse, error) {
	_, err := s.fenced(ctx, req.GetLease(), func(tx db.Tx, run db.Run) error { return s.Reviews.SubmitComment(ctx, tx, run, req) })
	return &runnerv1.SubmitCommentResponse{}, err
}
