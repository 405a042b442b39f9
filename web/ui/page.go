// Package ui is the one set of components that every page is made of.
package ui

import (
	"context"
	"net/url"
	"slices"
)

// Page is what components know of the request that they are rendered for.
type Page struct {
	// Operations are those that the person may run. A form that needs another is left out.
	Operations []string
	// Nonce makes sending this page's form twice the same as once.
	Nonce string
	// Failed is the form that has just been refused, if any.
	Failed *Failure
}

// Failure is a refused form.
type Failure struct {
	// Values is what was typed.
	Values url.Values
	// Fields holds messages by the name of their field.
	Fields map[string]string
	// Message is what belongs to no field.
	Message string
}

type (
	pageKey struct{}
	formKey struct{}
)

// With gives the components that are rendered under ctx their Page.
func With(ctx context.Context, page *Page) context.Context {
	return context.WithValue(ctx, pageKey{}, page)
}

func pageOf(ctx context.Context) *Page {
	if page, ok := ctx.Value(pageKey{}).(*Page); ok {
		return page
	}
	return &Page{}
}

// Can reports whether the person may run an operation. It only hides controls: the operation decides.
func Can(ctx context.Context, operation string) bool {
	return operation == "" || slices.Contains(pageOf(ctx).Operations, operation)
}

// Tone is a meaning, as a colour.
type Tone string

// The Tones.
const (
	Calm Tone = "calm"
	Busy Tone = "busy"
	Good Tone = "good"
	Warn Tone = "warn"
	Bad  Tone = "bad"
)

// Link is a tab, or an entry of a menu.
type Link struct {
	Label, URL string
	Current    bool
}
