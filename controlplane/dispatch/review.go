package dispatch

import (
	"context"
	"errors"

	runnerv1 "github.com/devboxes/devboxes/proto/devboxes/runner/v1"
)

func (s *Service) SubmitReview(context.Context, *runnerv1.SubmitReviewRequest) (*runnerv1.SubmitReviewResponse, error) {
	return nil, errors.ErrUnsupported
}

func (s *Service) SubmitAnswers(context.Context, *runnerv1.SubmitAnswersRequest) (*runnerv1.SubmitAnswersResponse, error) {
	return nil, errors.ErrUnsupported
}

func (s *Service) SubmitComment(context.Context, *runnerv1.SubmitCommentRequest) (*runnerv1.SubmitCommentResponse, error) {
	return nil, errors.ErrUnsupported
}
