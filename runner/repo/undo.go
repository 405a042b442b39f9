package repo

// Undo returns to the State that the Repo had just before a Capture. The sandbox is left as it is.
func (r *Repo) Undo(before State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state, r.captured = before, snapshot{}
}
