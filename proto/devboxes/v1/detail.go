package devboxesv1

// Detail reports whether an event is of the kinds that a log's outline leaves out.
func (e *Event) Detail() bool {
	switch e.GetKind().(type) {
	case *Event_Output, *Event_AgentTurn, *Event_ToolCalled, *Event_ToolReturned, *Event_HostVisited:
		return true
	}
	return false
}
