package devboxesv1

const (
	// OrganizationHeader names the Organization to act in. A person who belongs to several must send it.
	OrganizationHeader = "Devboxes-Organization"
	// SSOHeader is on the refusal of a sign-in that has not passed an Organization's own provider. It
	// holds the path at which to do so.
	SSOHeader = "Devboxes-Sso"
	// IdempotencyHeader makes a change safe to repeat: the same key gets the first answer again.
	IdempotencyHeader = "Idempotency-Key"
)
