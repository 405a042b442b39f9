// Package graph lays a Blueprint out as one column of steps, in the file's order. Edges that skip
// ahead run down its left, and loops run up its right, so nothing crosses a step however many there are.
package graph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/devboxes/devboxes/internal/blueprint"
)

// Sizes, in pixels.
const (
	NodeWidth  = 156
	NodeHeight = 24
	pitch      = 37
	laneWidth  = 11
	margin     = 2
)

// Layout is a drawing.
type Layout struct {
	Width, Height int
	Nodes         []Node
	Edges         []Edge
}

// Node is a step, by its top left corner.
type Node struct {
	*blueprint.Step
	X, Y int
}

// Edge is every way from one step to another.
type Edge struct {
	From, To string
	Outcomes []string
	// Line and Tip are SVG paths.
	Line, Tip string

	from, to, lane int
}

func (e Edge) loops() bool { return e.to <= e.from }

func (e Edge) rows() (top, bottom int) { return min(e.from, e.to), max(e.from, e.to) }

// Of lays a Blueprint out.
func Of(b *blueprint.Blueprint) Layout {
	edges := edgesOf(b)
	left, right := assignLanes(edges, false), assignLanes(edges, true)
	x := margin + left*laneWidth + laneWidth/2
	layout := Layout{Width: x + NodeWidth + right*laneWidth + laneWidth/2 + margin, Height: (len(b.Steps)-1)*pitch + NodeHeight + 2*margin}
	for row, step := range b.Steps {
		layout.Nodes = append(layout.Nodes, Node{step, x, margin + row*pitch})
	}
	for _, edge := range edges {
		edge.draw(x)
		layout.Edges = append(layout.Edges, *edge)
	}
	return layout
}

func edgesOf(b *blueprint.Blueprint) (edges []*Edge) {
	for from, step := range b.Steps {
		first := len(edges)
		for _, outcome := range step.Outcomes() {
			target, _ := step.Next(outcome)
			to := slices.Index(b.Steps, b.Step(target))
			if to < 0 {
				continue
			}
			at := slices.IndexFunc(edges[first:], func(e *Edge) bool { return e.to == to })
			if at < 0 {
				at, edges = len(edges)-first, append(edges, &Edge{From: step.Name, To: target, from: from, to: to})
			}
			edges[first+at].Outcomes = append(edges[first+at].Outcomes, string(outcome))
		}
	}
	return edges
}

// assignLanes gives one side's edges the nearest free lane, shortest first, and returns how many it
// took. Edges to one step may share a lane, since they end alike.
func assignLanes(edges []*Edge, loops bool) (lanes int) {
	side := slices.DeleteFunc(slices.Clone(edges), func(e *Edge) bool { return e.loops() != loops || e.to == e.from+1 })
	slices.SortStableFunc(side, func(a, b *Edge) int {
		return cmp.Compare(max(a.to-a.from, a.from-a.to), max(b.to-b.from, b.from-b.to))
	})
	for i, edge := range side {
		top, bottom := edge.rows()
		taken := map[int]bool{}
		for _, other := range side[:i] {
			if otherTop, otherBottom := other.rows(); other.to != edge.to && otherTop <= bottom && top <= otherBottom {
				taken[other.lane] = true
			}
		}
		for edge.lane = 1; taken[edge.lane]; {
			edge.lane++
		}
		lanes = max(lanes, edge.lane)
	}
	return lanes
}

// draw takes the left edge of the column.
func (e *Edge) draw(x int) {
	middle := func(row int) int { return margin + row*pitch + NodeHeight/2 }
	if e.lane == 0 {
		x, end := x+NodeWidth/2, middle(e.to)-NodeHeight/2
		e.Line, e.Tip = fmt.Sprintf("M%d %dV%d", x, middle(e.from)+NodeHeight/2, end-4), fmt.Sprintf("M%d %dl-3-5h6z", x, end)
		return
	}
	// out points away from the column, and down is the way that the edge runs.
	out, down := -1, 1
	if e.loops() {
		x, out, down = x+NodeWidth, 1, -1
	}
	const bend, offset = 4, 5
	lane, start, end := x+out*(e.lane*laneWidth+laneWidth/2), middle(e.from)+down*offset, middle(e.to)-down*offset
	if e.from == e.to {
		start, end = end, start
	}
	e.Line = fmt.Sprintf("M%d %dH%dq%d 0 %[4]d %dV%dq0 %[5]d %[7]d %[5]dH%[8]d", x, start, lane-out*bend, out*bend, down*bend, end-down*bend, -out*bend, x+out*4)
	e.Tip = fmt.Sprintf("M%d %dl%d-3v6z", x, end, out*5)
}
