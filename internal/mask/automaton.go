package mask

// automaton finds many patterns in one pass, by Aho and Corasick's method. The libraries for that
// keep their state to themselves, and a stream needs it to know how much to hold back.
type automaton struct {
	nodes []node
	first [256]state // the root's children
}

// A state is the index of a node: the longest end of the input that begins some pattern.
type state int32

const root state = 0

type node struct {
	label          byte
	child, sibling state // root for none
	fallback       state // the longest proper suffix that is a node too
	depth          int32
	match          int32 // the length of the longest pattern that ends here
}

func newAutomaton(patterns []string) *automaton {
	a := &automaton{nodes: make([]node, 1)}
	for _, pattern := range patterns {
		a.insert(pattern)
	}
	// Breadth first, since a node's fallback is shallower than it is.
	for queue := []state{root}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for s := a.nodes[parent].child; s != root; s = a.nodes[s].sibling {
			n := &a.nodes[s]
			if parent != root {
				n.fallback = a.next(a.nodes[parent].fallback, n.label)
			}
			n.match = max(n.match, a.nodes[n.fallback].match)
			queue = append(queue, s)
		}
	}
	return a
}

func (a *automaton) insert(pattern string) {
	s := root
	for i := range len(pattern) {
		child := a.child(s, pattern[i])
		if child == root {
			child = state(len(a.nodes))
			a.nodes = append(a.nodes, node{label: pattern[i], sibling: a.nodes[s].child, depth: int32(i + 1)})
			a.nodes[s].child = child
			if s == root {
				a.first[pattern[i]] = child
			}
		}
		s = child
	}
	a.nodes[s].match = int32(len(pattern))
}

func (a *automaton) child(s state, b byte) state {
	if s == root {
		return a.first[b]
	}
	s = a.nodes[s].child
	for s != root && a.nodes[s].label != b {
		s = a.nodes[s].sibling
	}
	return s
}

func (a *automaton) next(s state, b byte) state {
	for ; s != root; s = a.nodes[s].fallback {
		if child := a.child(s, b); child != root {
			return child
		}
	}
	return a.first[b]
}

// open returns how many of the last bytes could still grow into a match.
func (a *automaton) open(s state) int {
	for s != root && a.nodes[s].child == root {
		s = a.nodes[s].fallback
	}
	return int(a.nodes[s].depth)
}
